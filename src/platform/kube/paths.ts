/** `/apis/batch/v1/namespaces/default/jobs/hello`, leaving out what is not given. */
export function resourcePath(apiVersion: string, plural: string, namespace?: string, name?: string): string {
  return [
    groupPath(apiVersion),
    ...(namespace === undefined ? [] : ['namespaces', encodeURIComponent(namespace)]),
    plural,
    ...(name === undefined ? [] : [encodeURIComponent(name)]),
  ].join('/');
}

export function groupPath(apiVersion: string): string {
  return apiVersion.includes('/') ? `/apis/${apiVersion}` : `/api/${apiVersion}`;
}
