/** Whether a kubelet runs here now, or is about to, and what would have to be stopped for it not to. */
export interface KubeletServices {
  pid?: number;
  /** The systemd units that run or restart it, and are not yet stopped. */
  units: string[];
}
