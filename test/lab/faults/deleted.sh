deleted-open() { ## a process holds 40 MiB of a deleted pod log
  # It is opened elsewhere first: at any moment the kubelet may collect a vanished pod's logs.
  local draft=/var/log/draft-$(new_uid) folder=/var/log/pods/default_shipped_$(new_uid)
  mkdir -p /var/log/pods "$draft/main" && head -c 40M /dev/urandom >"$draft/main/0.log"
  daemon log-shipper /bin/sh -c "exec sleep infinity <$draft/main/0.log"
  await "[[ \$(readlink /proc/$(main_pid log-shipper)/fd/0) == $draft/* ]]"
  mv "$draft" "$folder"
  rm -rf "$folder"
}
