/**
 * Which proxy leads to an API server, by kubectl's rules. undici's differ where clusters depend on them: it knows no
 * address ranges in NO_PROXY, sends loopback to the proxy, and takes HTTP_PROXY for https.
 */
import { BlockList, isIP } from 'node:net';

const SCHEMES = ['http:', 'https:', 'socks5:'];
const ALWAYS_DIRECT = ['127.0.0.0/8', '::1'];

/** `given` is the kubeconfig's `proxy-url`, to which NO_PROXY does not apply. */
export function proxyFor(server: string, given: string | undefined, env: NodeJS.ProcessEnv): string | undefined {
  if (given) return checked(given, "the kubeconfig's proxy-url");
  const variable = (name: string): string => env[name] || env[name.toLowerCase()] || '';
  const { protocol, hostname, port } = new URL(server);
  const [name, usualPort] = protocol === 'https:' ? ['HTTPS_PROXY', '443'] : ['HTTP_PROXY', '80'];
  const proxy = variable(name);
  const host = hostname.replace(/^\[|\]$/g, '');
  const rules = [...ALWAYS_DIRECT, ...variable('NO_PROXY').toLowerCase().split(',')];
  if (!proxy || host === 'localhost' || rules.some((rule) => covers(rule.trim(), host, port || usualPort)))
    return undefined;
  // A SOCKS proxy is always left to resolve the name, which is what socks5h asks for.
  return checked(proxy.includes('://') ? proxy.replace(/^socks5h:/, 'socks5:') : `http://${proxy}`, name);
}

/** The message leaves the URL out, as it may hold a password. */
function checked(proxy: string, source: string): string {
  if (SCHEMES.includes(URL.parse(proxy)?.protocol ?? '')) return proxy;
  throw new Error(`${source} is not an http, https or socks5 URL`);
}

/** A rule is `*`, an address, a range, a domain with its subdomains, or after `.` or `*.` those alone. */
function covers(rule: string, host: string, port: string): boolean {
  if (rule === '*') return true;
  const [, name = rule, onlyPort = port] = /^\[(.+)\]:(\d+)$/.exec(rule) ?? /^([^:]+):(\d+)$/.exec(rule) ?? [];
  if (!name || onlyPort !== port) return false;
  if (isIP(host)) return isWithin(host, name);
  const domain = name.replace(/^\*\./, '.');
  return domain.startsWith('.') ? host.endsWith(domain) : `.${host}`.endsWith(`.${domain}`);
}

function isWithin(address: string, range: string): boolean {
  const familyOf = (ip: string): 'ipv4' | 'ipv6' => (isIP(ip) === 6 ? 'ipv6' : 'ipv4');
  const [, network = '', prefix] = /^([^/]+)(?:\/(\d+))?$/.exec(range) ?? [];
  const width = isIP(network) === 6 ? 128 : 32;
  if (!isIP(network) || Number(prefix) > width) return false;
  const list = new BlockList();
  list.addSubnet(network, Number(prefix ?? width), familyOf(network));
  return list.check(address, familyOf(address));
}
