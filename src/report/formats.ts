export const FORMATS = ['table', 'json', 'yaml', 'markdown', 'html', 'sarif', 'prometheus'] as const;
export type Format = (typeof FORMATS)[number];
