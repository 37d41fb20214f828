import { randomInt } from 'node:crypto';
import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { createServer } from 'node:net';

/**
 * A TCP port that stays ours for the life of this process, even while its server restarts.
 * It lies below the kernel's ephemeral range, so no outgoing connection takes it, and holding the
 * UDP port of the same number keeps other test processes off it.
 */
export async function claimPort(): Promise<number> {
  for (;;) {
    const port = randomInt(12_000, 30_000);
    const claim = createSocket('udp4').unref();
    try {
      await once(claim.bind(port, '127.0.0.1'), 'listening');
      const probe = createServer();
      await once(probe.listen(port, '127.0.0.1'), 'listening');
      await once(probe.close(), 'close');
      return port;
    } catch (error) {
      claim.close();
      if ((error as NodeJS.ErrnoException).code !== 'EADDRINUSE') throw error;
    }
  }
}
