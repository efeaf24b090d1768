import type { ObjectRef } from '../../core/object.ts';
import { resourcePath } from '../../platform/kube/paths.ts';

/** Without a name, that of its list. */
export function pathOf({
  apiVersion,
  kind,
  namespace,
  name,
}: Omit<ObjectRef, 'name' | 'uid'> & { name?: string }): string {
  return resourcePath(apiVersion, `${kind.toLowerCase()}s`, namespace, name);
}
