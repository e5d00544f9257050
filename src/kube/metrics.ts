import type * as Prometheus from "prom-client";
import type { Cancel } from "./clock.ts";

export interface Metric<Label extends string = string> {
  readonly name: string;
  readonly help: string;
  readonly labels: readonly Label[];
}

export interface Histogram<Label extends string = string> extends Metric<Label> {
  readonly buckets: readonly number[];
}

export type Labels<Label extends string = string> = Readonly<Record<Label, string>>;
export type Sample<Label extends string = string> = readonly [labels: Labels<Label>, value: number];

/** Beyond this many combinations of labels, a metric adds the rest up under `overflowLabel`. */
export const seriesLimit = 1000;
const overflowLabel = "_other";

export const secondsBuckets: readonly number[] = [0.01, 0.05, 0.25, 1, 5, 15, 60, 300];

interface Series<Instrument> {
  readonly instrument: Instrument;
  readonly limit: SeriesLimit;
}

/** One process's Prometheus metrics. Until `enable`, nothing is recorded and the library, of 9 MiB, is not loaded. */
export class Metrics {
  #library: { prometheus: typeof Prometheus; registry: Prometheus.Registry } | undefined;
  readonly #counters = new Map<string, Series<Prometheus.Counter>>();
  readonly #histograms = new Map<string, Series<Prometheus.Histogram>>();
  readonly #gauges = new Map<string, { metric: Metric; readers: Set<() => Iterable<Sample>> }>();

  async enable(): Promise<void> {
    const prometheus = await import("prom-client");
    this.#library ??= { prometheus, registry: new prometheus.Registry() };
  }

  count<Label extends string>(metric: Metric<Label>, labels: Labels<NoInfer<Label>>, amount = 1): void {
    const series = this.#series(this.#counters, metric, ({ Counter }, settings) => new Counter(settings));
    series?.instrument.inc(series.limit.admit(labels), amount);
  }

  observe<Label extends string>(metric: Histogram<Label>, labels: Labels<NoInfer<Label>>, value: number): void {
    const series = this.#series(
      this.#histograms,
      metric,
      ({ Histogram }, settings) => new Histogram({ ...settings, buckets: [...metric.buckets] }),
    );
    series?.instrument.observe(series.limit.admit(labels), value);
  }

  /** Observes how many seconds the work takes, and whether it throws. */
  async time<Label extends string, T>(
    metric: Histogram<Label | "result">,
    labels: Labels<Exclude<NoInfer<Label>, "result">>,
    work: () => Promise<T>,
  ): Promise<T> {
    const startedAt = performance.now();
    let result = "failure";
    try {
      const value = await work();
      result = "success";
      return value;
    } finally {
      this.observe<string>(metric, { ...labels, result }, (performance.now() - startedAt) / 1000);
    }
  }

  /** A gauge is read at each scrape, so it cannot go stale. Samples with the same labels add up. */
  gauge<Label extends string>(metric: Metric<Label>, read: () => Iterable<Sample<NoInfer<Label>>>): Cancel {
    const gauge = this.#gauges.get(metric.name) ?? { metric, readers: new Set() };
    this.#gauges.set(metric.name, gauge);
    gauge.readers.add(read);
    return () => gauge.readers.delete(read);
  }

  /** Drops the series with exactly these labels, as when the object that they name is gone. */
  forget(labels: Labels): void {
    for (const { instrument, limit } of [...this.#counters.values(), ...this.#histograms.values()]) {
      if (limit.release(labels)) instrument.remove(labels);
    }
  }

  /** Prometheus' text format. */
  async text(): Promise<string> {
    if (!this.#library) return "";
    const { prometheus, registry } = this.#library;
    for (const { metric, readers } of this.#gauges.values()) {
      registry.removeSingleMetric(metric.name);
      const gauge = new prometheus.Gauge(settingsOf(metric, registry));
      const limit = new SeriesLimit(metric);
      for (const read of readers) for (const [labels, value] of read()) gauge.inc(limit.admit(labels), value);
    }
    return registry.metrics();
  }

  #series<Instrument>(
    known: Map<string, Series<Instrument>>,
    metric: Metric,
    create: (prometheus: typeof Prometheus, settings: Settings) => Instrument,
  ): Series<Instrument> | undefined {
    if (this.#library && !known.has(metric.name)) {
      const instrument = create(this.#library.prometheus, settingsOf(metric, this.#library.registry));
      known.set(metric.name, { instrument, limit: new SeriesLimit(metric) });
    }
    return known.get(metric.name);
  }
}

interface Settings {
  name: string;
  help: string;
  labelNames: readonly string[];
  registers: Prometheus.Registry[];
}

function settingsOf({ name, help, labels }: Metric, registry: Prometheus.Registry): Settings {
  return { name, help, labelNames: labels, registers: [registry] };
}

class SeriesLimit {
  readonly #names: readonly string[];
  readonly #admitted = new Set<string>();

  constructor({ labels }: Metric) {
    this.#names = labels;
  }

  admit(labels: Labels): Labels {
    const key = this.#keyOf(labels);
    if (this.#admitted.size < seriesLimit) this.#admitted.add(key);
    return this.#admitted.has(key) ? labels : Object.fromEntries(this.#names.map((name) => [name, overflowLabel]));
  }

  release(labels: Labels): boolean {
    return Object.keys(labels).length === this.#names.length && this.#admitted.delete(this.#keyOf(labels));
  }

  #keyOf(labels: Labels): string {
    return JSON.stringify(this.#names.map((name) => labels[name]));
  }
}
