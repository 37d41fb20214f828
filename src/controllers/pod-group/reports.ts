export type { PodReports } from '../jobs/gates/reports.ts';
