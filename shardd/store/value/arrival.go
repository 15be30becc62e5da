package value

import "math"

// An Arrival is when an element entered its list or sorted set, in Unix seconds.
// It is 0 for an element that was stored without one.
type Arrival uint32

// ToArrival converts a time in Unix milliseconds.
func ToArrival(unixMilli int64) Arrival { return Arrival(min(uint64(unixMilli)/1000, math.MaxUint32)) }

// UnixMilli returns the start of the arrival's second.
func (a Arrival) UnixMilli() int64 { return int64(a) * 1000 }
