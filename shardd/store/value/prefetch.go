package value

// A Prefetcher is a Value that can fetch what its usual commands read.
type Prefetcher interface {
	// Prefetch starts to fetch the memory behind the pointers that the steps before
	// have fetched, and reports whether there is another step. Step 0 fetches the value itself.
	Prefetch(step int) (more bool)
}
