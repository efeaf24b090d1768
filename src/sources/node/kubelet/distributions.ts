/** Where a distribution puts things when nothing says otherwise. */
export interface Distribution {
  name: string;
  /** A path that only it makes. */
  marker?: string;
  /** The programs that run its kubelet, by their short names. */
  programs: string[];
  /** The systemd units that run or restart its kubelet. */
  units: string[];
  root: string;
  sockets: string[];
  staticPodPath?: string;
  /** The kubelet's flags, where they are not on its command line. */
  flagsFile?: string;
  kubeconfig?: string;
}

const STANDARD_ROOT = '/var/lib/kubelet';

export const KUBEADM: Distribution = {
  name: 'kubeadm',
  units: ['kubelet.service', 'snap.k8s.kubelet.service'],
  programs: ['kubelet'],
  root: STANDARD_ROOT,
  sockets: ['/run/containerd/containerd.sock', '/run/crio/crio.sock', '/run/cri-dockerd.sock'],
  staticPodPath: '/etc/kubernetes/manifests',
  kubeconfig: '/etc/kubernetes/kubelet.conf',
};

export const DISTRIBUTIONS: Distribution[] = [
  {
    name: 'k3s',
    units: ['k3s.service', 'k3s-agent.service'],
    marker: '/var/lib/rancher/k3s/agent',
    programs: ['k3s', 'k3s-server', 'k3s-agent'],
    root: STANDARD_ROOT,
    sockets: ['/run/k3s/containerd/containerd.sock'],
    staticPodPath: '/var/lib/rancher/k3s/agent/pod-manifests',
    kubeconfig: '/var/lib/rancher/k3s/agent/kubelet.kubeconfig',
  },
  {
    name: 'RKE2',
    units: ['rke2-server.service', 'rke2-agent.service'],
    marker: '/var/lib/rancher/rke2/agent',
    programs: ['kubelet'],
    root: STANDARD_ROOT,
    sockets: ['/run/k3s/containerd/containerd.sock'],
    staticPodPath: '/var/lib/rancher/rke2/agent/pod-manifests',
  },
  {
    name: 'k0s',
    units: ['k0sworker.service', 'k0scontroller.service'],
    marker: '/var/lib/k0s/kubelet',
    programs: ['kubelet'],
    root: '/var/lib/k0s/kubelet',
    sockets: ['/run/k0s/containerd.sock'],
  },
  {
    name: 'MicroK8s',
    units: ['snap.microk8s.daemon-kubelite.service'],
    marker: '/var/snap/microk8s/common',
    programs: ['kubelite'],
    root: '/var/snap/microk8s/common/var/lib/kubelet',
    sockets: ['/var/snap/microk8s/common/run/containerd.sock'],
    flagsFile: '/var/snap/microk8s/current/args/kubelet',
  },
  KUBEADM,
];
