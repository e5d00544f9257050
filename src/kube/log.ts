import { type Logger, pino } from "pino";

export type { Logger };

/** One JSON object per line. The default destination is standard error. */
export function createLogger(level: string, destination: string | number = 2): Logger {
  return pino(
    { level, base: undefined, timestamp: pino.stdTimeFunctions.isoTime, formatters: { level: (level) => ({ level }) } },
    pino.destination({ dest: destination, sync: true }),
  );
}
