export type { Owner, Owners } from '../jobs/suspension/owners.ts';
