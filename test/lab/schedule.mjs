/** For a CronJob that must add no run while a test counts them: yearly, and at least five months away. */
export const NOT_DUE = `0 0 1 ${((new Date().getUTCMonth() + 6) % 12) + 1} *`;
