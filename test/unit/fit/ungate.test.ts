import { expect, test, vi } from 'vitest';
import { STEERING_GATE } from '../../../src/api/keys.ts';
import { ungate } from '../../../src/controllers/pods/gates.ts';
import { ApiError } from '../../../src/kube/errors.ts';
import { pod } from '../../harness/builders.ts';

function refusedWith(status) {
  const gated = pod({ podSpec: { schedulingGates: [{ name: STEERING_GATE }, { name: 'other' }] } });
  const patch = vi
    .fn()
    .mockRejectedValueOnce(new ApiError(status, '', 'no affinity'))
    .mockResolvedValue(gated);
  const record = vi.fn();
  const context = { client: { patch }, caches: { pods: { observe: vi.fn() } }, recorder: { record } };
  return { patch, record, done: ungate(context, gated, { kind: 'pin', node: 'a' }) };
}

test.each([403, 422])('a pod whose affinity is refused with %i loses its gate all the same', async (status) => {
  const { patch, record, done } = refusedWith(status);
  await done;
  expect(patch.mock.calls[1][2].spec).toEqual({ schedulingGates: [{ name: 'other' }] });
  expect(record.mock.calls[0].slice(2)).toEqual(['Warning', 'SteeringRefused', 'Not steered to node a: no affinity']);
});

test.each([409, 429, 500])('a %i is left to be retried with the affinity', async (status) => {
  const { patch, done } = refusedWith(status);
  await expect(done).rejects.toMatchObject({ status });
  expect(patch).toHaveBeenCalledOnce();
});
