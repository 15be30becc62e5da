package virtual

import (
	"math"
	"math/bits"
	"math/rand/v2"
	"time"
)

// A Random is a stream of draws.
type Random struct{ Rand *rand.Rand }

// NewRandom returns the stream of a seed.
func NewRandom(seed uint64) Random { return Random{rand.New(rand.NewPCG(seed, 0))} }

// Fork returns another stream, whose draws do not affect this one.
func (r Random) Fork() Random { return NewRandom(r.Rand.Uint64()) }

// Chance returns true with a probability.
func (r Random) Chance(probability float64) bool { return r.Rand.Float64() < probability }

// DrawDuration draws from [low, high] so that each order of magnitude is equally likely. low must be above 0.
func (r Random) DrawDuration(low, high time.Duration) time.Duration {
	// Integers only: floating-point functions may round differently on another architecture.
	octaveCount := max(bits.Len64(uint64(max(high, 0)))-bits.Len64(uint64(low))-1, 1)
	for low<<octaveCount < high && low<<octaveCount < math.MaxInt64/4 {
		octaveCount++
	}
	start := low << r.Rand.IntN(octaveCount)
	return start + time.Duration(r.Rand.Int64N(int64(max(min(2*start, high)-start, 0))+1))
}

// Choose returns one of options at random.
func (r Random) Choose[T any](options ...T) T { return options[r.Rand.IntN(len(options))] }
