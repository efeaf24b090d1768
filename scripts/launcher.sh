#!/bin/sh
# Runs bilge with the Node.js beside it. It may be called through a symlink.
self=$(PATH=/usr/bin:/bin:$PATH readlink -f -- "$0") || exit 2
here=${self%/*}

# Settings meant for another Node would load foreign code as root.
unset NODE_OPTIONS NODE_PATH
# Otherwise OpenSSL looks for its config in the folder where the archive was built, which here could be anyone's.
export OPENSSL_CONF="${OPENSSL_CONF:-/dev/null}"

if [ ! -x "$here/node/bin/node" ]; then
  echo "bilge: cannot run $here/node/bin/node; unpack the whole archive, on a filesystem without noexec" >&2
  exit 2
fi
[ "${0##*/}" != kubectl_complete-bilge ] || set -- __complete "$@"
exec "$here/node/bin/node" "$here/app/bilge.js" "$@"
