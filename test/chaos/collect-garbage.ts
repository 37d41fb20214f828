/** Preloaded into Berth by the soak, so that the heap it reports is the live heap. */
setInterval(() => globalThis.gc?.(), 5000).unref();
