// Loaded into the processes of the soak, so that what is measured of the heap is what is still in use.
process.on("SIGUSR2", () => globalThis.gc());
