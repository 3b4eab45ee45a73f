package spread

import "runtime"

// A chunk closes at either limit. Reading waits while too much is in the pipeline.
const (
	maxChunkEntries  = 128
	maxChunkBytes    = 1 << 20
	maxPipelineBytes = 32 << 20
	chunksPerCore    = 4
)

// A Pipeline examines entries on all cores, and folds them in the order in which
// they were added, on the goroutine that adds them.
type Pipeline[T any] struct {
	Examine func(*T)
	Fold    func(*T)

	filling chunk[T]
	running []chunk[T] // oldest first
	bytes   int        // in running
}

type chunk[T any] struct {
	entries []T
	bytes   int
	done    chan struct{}
}

// Add takes an entry that holds about size bytes.
func (p *Pipeline[T]) Add(e T, size int) {
	c := &p.filling
	if c.entries == nil {
		c.entries = make([]T, 0, maxChunkEntries)
	}
	c.entries = append(c.entries, e)
	c.bytes += size
	if len(c.entries) < maxChunkEntries && c.bytes < maxChunkBytes {
		return
	}
	p.launch()
	for len(p.running) > chunksPerCore*runtime.GOMAXPROCS(0) || p.bytes > maxPipelineBytes {
		p.foldOldest()
	}
}

func (p *Pipeline[T]) launch() {
	c := p.filling
	c.done = make(chan struct{})
	p.filling, p.running, p.bytes = chunk[T]{}, append(p.running, c), p.bytes+c.bytes
	go func() {
		defer close(c.done)
		for i := range c.entries {
			p.Examine(&c.entries[i])
		}
	}()
}

func (p *Pipeline[T]) foldOldest() {
	c := p.running[0]
	p.running[0] = chunk[T]{}
	p.running, p.bytes = p.running[1:], p.bytes-c.bytes
	<-c.done
	for i := range c.entries {
		p.Fold(&c.entries[i])
	}
}

// Drain folds all that was added, and leaves no goroutine behind.
func (p *Pipeline[T]) Drain() {
	p.launch()
	for len(p.running) > 0 {
		p.foldOldest()
	}
}
