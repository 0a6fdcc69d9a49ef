import { Composer, isNode, Lexer, Parser } from 'yaml';
import type { CST, Document, ErrorCode, LineCounter, YAMLError } from 'yaml';
import { MAX_DEPTH } from '../limits.js';
import type { Report } from '../report.js';
import { TOO_DEEP } from './budget.js';

const QUOTE_IT = 'Put the value in single quotes.';

/** The parser's own messages quote the source, which may be a password, so none is passed on. */
const EXPLANATIONS: Partial<Record<ErrorCode, string>> = {
  TAB_AS_INDENT: 'a tab is used to indent. Use spaces.',
  BAD_INDENT: 'the indentation is uneven, or a bracket is left open.',
  BAD_DQ_ESCAPE: `a backslash in double quotes starts an escape. ${QUOTE_IT}`,
  BAD_SCALAR_START: `a value starts with a reserved character. ${QUOTE_IT}`,
  BLOCK_AS_IMPLICIT_KEY:
    'a key follows a value. Check the indentation, and quote a value that holds ": ".',
  MISSING_CHAR: 'a closing quote, a bracket, a comma, a "-" or a ": " is missing.',
  MULTILINE_IMPLICIT_KEY: 'a key lacks its colon, or the space after it.',
  TAG_RESOLVE_FAILED: `a value that starts with "!" is a tag. ${QUOTE_IT}`,
};

/** What comes along when text is copied from a web page. The parser trips only on a later line. */
const PASTED = [
  [/^ *```/m, 'the line is a Markdown fence. Remove it.'],
  [/(^ *|[:-])\u00a0/m, 'the line has a no-break space (U+00A0). Replace it with a plain space.'],
] as const;

/** YDB's selectors, which are ignored, have tags of their own, such as `!inherit`. */
function strayTags(document: Document.Parsed): YAMLError[] {
  const selectors = document.get('selector_config', true);
  const [start, end] = (isNode(selectors) && selectors.range) || [0, 0];
  return document.warnings.filter(
    ({ code, pos: [offset] }) => code === 'TAG_RESOLVE_FAILED' && (offset < start || offset >= end),
  );
}

/** Each fault's offset and explanation. */
function faultsIn(documents: readonly Document.Parsed[], text: string): [number, string][] {
  const errors = documents.flatMap((document) => [...document.errors, ...strayTags(document)]);
  if (errors.length === 0) return [];
  const pasted = PASTED.find(([pattern]) => pattern.test(text));
  if (pasted) return [[text.search(pasted[0]), pasted[1]]];
  // After one fault, the parser may repeat itself for every token that follows.
  return errors
    .filter(({ code }, index) => code !== errors[index - 1]?.code)
    .map(({ code, pos }) => [
      pos[0],
      EXPLANATIONS[code] ?? 'check the indentation, brackets and quotes.',
    ]);
}

/** The file's one document, or undefined if it has none. Throws on any syntax error. */
export function parseYaml(
  text: string,
  lines: LineCounter,
  report: Report,
): Document.Parsed | undefined {
  const at = (offset: number): { path: []; line: number } => ({
    path: [],
    line: lines.linePos(offset).line,
  });

  /** Feeds the parser by hand, to give up on deep nesting before the rest is parsed. */
  function* tokens(): Generator<CST.Token> {
    const parser = new Parser(lines.addNewLine);
    lines.addNewLine(0);
    for (const lexeme of new Lexer().lex(text)) {
      yield* parser.next(lexeme);
      if (parser.stack.length > MAX_DEPTH) report.fail(at(parser.offset), TOO_DEEP);
    }
    yield* parser.end();
  }

  // The library's test for repeated keys is quadratic, so the tree's builder makes its own.
  const composer = new Composer({ uniqueKeys: false, logLevel: 'silent' });
  const documents = [...composer.compose(tokens(), true, text.length)];
  for (const [offset, explanation] of faultsIn(documents, text)) {
    report.add(at(offset), `is not valid YAML: ${explanation}`);
  }
  const [first, second] = documents.filter(
    ({ contents }) => contents && contents.range[0] < contents.range[1],
  );
  if (second)
    report.add(at(second.range[0]), 'a second YAML document starts here. Remove the "---".');
  report.throwIfAny();
  return first;
}
