import type { z } from 'zod';
import type { Resource } from '../meta.ts';

export interface PrinterColumn {
  name: string;
  type: 'string' | 'integer' | 'date';
  jsonPath: string;
  description: string;
  /** 1 shows the column only with `-o wide`. */
  priority?: 1;
}

/** All that a kind's CustomResourceDefinition is made from. */
export interface KindDefinition {
  resource: Resource;
  shortNames: string[];
  /** The fields beside apiVersion, kind and metadata. A `status` among them is served as a subresource. */
  schema: z.ZodObject;
  columns?: PrinterColumn[];
  selectableFields?: string[];
}
