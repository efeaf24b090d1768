export const FORMATS = ['table', 'json', 'yaml', 'markdown', 'html', 'sarif', 'junit', 'github', 'prometheus'] as const;
export type Format = (typeof FORMATS)[number];
