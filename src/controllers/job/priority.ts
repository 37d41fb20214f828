export { priorityFor } from '../../jobs/priority.ts';
