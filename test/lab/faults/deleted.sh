deleted-open() { ## a process holds 40 MiB of a deleted pod log
  local folder=/var/log/pods/default_shipped_$(new_uid)
  mkdir -p "$folder/main" && head -c 40M /dev/urandom >"$folder/main/0.log"
  daemon log-shipper /bin/sh -c "exec sleep infinity <$folder/main/0.log"
  await "[[ \$(readlink /proc/$(main_pid log-shipper)/fd/0) == $folder/* ]]"
  rm -rf "$folder"
}
