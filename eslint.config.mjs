import js from '@eslint/js';
import { defineConfig, globalIgnores } from 'eslint/config';
import globals from 'globals';
import typescript from 'typescript-eslint';

// Banned whatever the options, which a variable could hide: unlink and rmdir do all else that rm does.
const removalMessage = 'A recursive removal deletes through bind mounts. Use unlink or rmdir, one entry at a time.';
const recursiveRemoval = [
  'ImportSpecifier[imported.name=/^rm(Sync)?$/]',
  'MemberExpression[property.name=/^rm(Sync)?$/]',
  'ObjectPattern > Property[key.name=/^rm(Sync)?$/]',
  'CallExpression:matches([callee.name=/^rmdir(Sync)?$/], [callee.property.name=/^rmdir(Sync)?$/]) Property[key.name="recursive"]',
].map((selector) => ({ selector, message: removalMessage }));

// Other objects have a send() too, so only the type can tell which one is meant.
const apiWrites = {
  meta: {
    messages: { write: 'Only an action may change the cluster: the engine runs its guards and keeps the journal.' },
  },
  create(context) {
    const { getTypeAtLocation } = context.sourceCode.parserServices;
    const check = (node, owner) => {
      const declarations = getTypeAtLocation(owner).getNonNullableType().getProperty('send')?.declarations ?? [];
      const isKubeApi = declarations.some((each) => each.getSourceFile().fileName.includes('/src/platform/kube/'));
      if (isKubeApi) context.report({ node, messageId: 'write' });
    };
    return {
      'MemberExpression:matches([property.name="send"], [property.value="send"])': (node) => check(node, node.object),
      'ObjectPattern > Property[key.name="send"]': (node) => check(node, node.parent),
    };
  },
};

export default defineConfig(
  globalIgnores(['dist', '.build']),
  {
    extends: [js.configs.recommended, typescript.configs.recommended],
    languageOptions: { globals: globals.node },
  },
  {
    files: ['src/**/*.ts'],
    extends: [typescript.configs.strictTypeChecked],
    languageOptions: { parserOptions: { projectService: true, tsconfigRootDir: import.meta.dirname } },
    rules: {
      '@typescript-eslint/explicit-function-return-type': ['error', { allowExpressions: true }],
      '@typescript-eslint/no-confusing-void-expression': ['error', { ignoreArrowShorthand: true }],
      '@typescript-eslint/no-unnecessary-type-parameters': 'off', // callers name the type of the JSON that they read
      '@typescript-eslint/restrict-template-expressions': ['error', { allowAny: false, allowNullish: false }],
      '@typescript-eslint/switch-exhaustiveness-check': ['error', { considerDefaultExhaustiveForUnions: true }],
      'no-restricted-properties': [
        'error',
        { object: 'AbortSignal', property: 'any', message: 'It leaks on Node 20. Use src/platform/abort.ts.' },
      ],
      'no-restricted-syntax': ['error', ...recursiveRemoval],
    },
  },
  {
    files: ['src/**/*.ts'],
    // These write-*.ts files touch only bilge's own objects: reports, Events, Leases, its Secret and its pod.
    ignores: [
      'src/{actions,engine}/**',
      'src/**/*.action.ts',
      'src/{daemon,commands/remote,commands/history}/**/write-*.ts',
    ],
    plugins: { bilge: { rules: { 'no-api-writes': apiWrites } } },
    rules: { 'bilge/no-api-writes': 'error' },
  },
);
