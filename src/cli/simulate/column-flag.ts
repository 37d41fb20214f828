import { InvalidArgumentError, Option } from 'commander';
import { isExtendedResource, isPodLevelResource } from '../../api/pod-requests.ts';
import { isLabelKey } from '../../api/validation/names.ts';

export const REQUIRED_FIELDS = ['queue', 'submit', 'duration'];
export const FIELDS = [...REQUIRED_FIELDS, 'name', 'pods', 'priority', 'limit', 'user'];
export const IGNORE = 'ignore';

/** By field or resource, the header of its column. Those to ignore have commas between them, and `*` is all that are unknown. */
export type Columns = Readonly<Record<string, string>>;

export const COLUMN = new Option(
  '--column <field=header>',
  "read a field or a resource from a column of another name, such as nvidia.com/gpu=gpus; ignore=HEADER or 'ignore=*' leaves columns out",
).argParser(withColumn);

export function withColumn(text: string, earlier: Columns = {}): Columns {
  const [, written = '', header = ''] = /^([^=]+)=(.*\S.*)$/.exec(text) ?? [];
  if (!header) throw new InvalidArgumentError('Give FIELD=HEADER, such as submit=submit_s.');
  const field = [...FIELDS, IGNORE].find((each) => each === written.trim().toLowerCase()) ?? written.trim();
  if (field === IGNORE) return { ...earlier, [IGNORE]: [earlier[IGNORE] ?? [], header].flat().join(',') };
  if (!FIELDS.includes(field) && !isResourceName(field))
    throw new InvalidArgumentError(`Before the =, give ${FIELDS.join(', ')}, or a resource such as nvidia.com/gpu.`);
  if (earlier[field] !== undefined) throw new InvalidArgumentError(`The column of ${field} is given twice.`);
  return { ...earlier, [field]: header };
}

/** Whether a container could request it. A domain has a dot, which tells `nvidia.com/gpu` from `GPUs/node`. */
export function isResourceName(name: string): boolean {
  const isExtended = isExtendedResource(name) && /\..*\//.test(name);
  return isLabelKey(name) && (isExtended || isPodLevelResource(name) || name === 'ephemeral-storage');
}
