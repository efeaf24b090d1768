// Holds the arrows of docs/architecture.md. Imports of types count too.
const layers = (...names) => `^src/(${names.join('|')})/`;
const writers = '^src/platform.*/write-[^/]*$';
const forbid = (name, comment, from, to) => ({ name, comment, severity: 'error', from, to });

export default {
  forbidden: [
    forbid('no-cycles', 'Data flows one way.', {}, { circular: true }),
    forbid(
      'model-stands-alone',
      'The model is plain data, and imports nothing outside itself.',
      { path: layers('model') },
      { pathNot: layers('model') },
    ),
    forbid(
      'rules-and-plans-are-pure',
      'They see the snapshot alone: no client, no file, no package.',
      { path: layers('rules', 'plans') },
      { pathNot: [layers('model', 'rules', 'plans'), '^(node:)?(crypto|path|path/posix)$'] },
    ),
    forbid(
      'checks-are-pure',
      'They see one object alone, wherever it came from. Only lint/input reads files and clusters.',
      { path: layers('lint'), pathNot: layers('lint/input') },
      { pathNot: [layers('model'), '^src/lint/(?!input/)', '^src/rules/rule\\.ts$', '^(node:)?(crypto|path)$'] },
    ),
    forbid(
      'platform-knows-only-the-model',
      'The clients are thin, and know nothing of what uses them.',
      { path: layers('platform') },
      { path: '^src/', pathNot: layers('platform', 'model') },
    ),
    forbid(
      'sources-only-read',
      'A source reads through the platform and returns a part of the model.',
      { path: layers('sources') },
      { path: '^src/', pathNot: layers('sources', 'platform', 'model') },
    ),
    forbid(
      'only-the-executor-writes',
      'Every change goes through its guards and its journal. The worker carries out what it asks for.',
      { pathNot: [layers('executor'), writers, '^src/platform/linux/worker\\.ts$'] },
      { path: writers },
    ),
    forbid(
      'config-and-report-touch-nothing',
      'They turn text into data and data into text.',
      { path: layers('config', 'report') },
      { path: layers('sources', 'executor', 'cli') },
    ),
    forbid(
      'cli-is-the-top',
      'The command line wires the rest together; nothing depends on it.',
      { pathNot: layers('cli') },
      { path: layers('cli') },
    ),
  ],
  options: {
    doNotFollow: { path: 'node_modules' },
    tsPreCompilationDeps: true,
    tsConfig: { fileName: 'tsconfig.json' },
    enhancedResolveOptions: { exportsFields: ['exports'], conditionNames: ['import', 'node', 'default', 'types'] },
  },
};
