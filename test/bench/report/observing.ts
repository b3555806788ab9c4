export async function timeObserving() {}
