mount-doubling() { ## nested Bidirectional volumes that multiply the host's mounts at every restart
  mkdir -p /var/doubling/outer/inner
  pod mount-doubling "volumes: [{name: outer, hostPath: {path: /var/doubling/outer}}, {name: inner, hostPath: {path: /var/doubling/outer/inner}}],
    containers: [{name: main, image: '$image', securityContext: {privileged: true}, command: [sh, -c, 'echo >>/outer/starts; [ \$(wc -l </outer/starts) -ge 3 ] && exec sleep 1000000'],
    volumeMounts: [{name: outer, mountPath: /outer, mountPropagation: Bidirectional}, {name: inner, mountPath: /outer/inner, mountPropagation: Bidirectional}]}]"
  await '(($(wc -l </var/doubling/outer/starts) >= 3))'
}
