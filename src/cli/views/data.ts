/** What `-o` prints. The escapes are each format's own, so the values read back as they are. */
import { Document, Scalar, visit } from 'yaml';
import { printable, printableLines } from '../../api/printable.ts';

export function dataText(data: object, format: 'json' | 'yaml'): string {
  if (format === 'json') return printableLines(`${JSON.stringify(data, null, 2)}\n`);
  // What either version of YAML would take for a number or a boolean is quoted.
  const document = new Document(data, { version: '1.1', compat: 'core', aliasDuplicateObjects: false });
  visit(document, {
    Scalar(_, node) {
      if (typeof node.value === 'string' && printable(node.value) !== node.value) node.type = Scalar.QUOTE_DOUBLE;
    },
  });
  return printableLines(document.toString({ lineWidth: 0, doubleQuotedAsJSON: true }));
}
