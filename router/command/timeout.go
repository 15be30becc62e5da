package command

import (
	"math"
	"time"

	"sluice/wire/resp"
)

// ErrTimeoutNotFloat is the error for a timeout in seconds that is not a number.
const ErrTimeoutNotFloat resp.Error = "ERR timeout is not a float or out of range"

const (
	errNegativeTimeout resp.Error = "ERR timeout is negative"
	errTimeoutRange    resp.Error = "ERR timeout is out of range"

	// maxTimeout is as good as none, and leaves room to add the time of day in nanoseconds.
	maxTimeout = 100 * 365 * 24 * time.Hour
)

// ParseTimeout returns the timeout of a request for which Blocks is true; 0 means
// none. Here and below, now is in Unix milliseconds.
func (c *Command) ParseTimeout(args [][]byte, now int64) (time.Duration, error) {
	switch c.keys[0].finder {
	case afterStreams:
		_, block := streamOptions(args)
		return ParseTimeoutMillis(args[block], now)
	case counted:
		return ParseTimeoutSeconds(args[1], now)
	}
	return ParseTimeoutSeconds(args[len(args)-1], now)
}

// ParseTimeoutSeconds parses the timeout of a blocking pop. Only zero means none.
func ParseTimeoutSeconds(arg []byte, now int64) (time.Duration, error) {
	seconds, ok := resp.ParseFloat(arg)
	if !ok { // Redis takes any long double, whose range is wider
		if seconds, ok = resp.ParseBound(arg); !ok || len(arg) == 0 {
			return 0, ErrTimeoutNotFloat
		}
		if seconds == 0 && arg[0] != '-' {
			seconds = math.SmallestNonzeroFloat64
		}
	}
	switch {
	case seconds < -0.001: // Redis rounds up to milliseconds first
		return 0, errNegativeTimeout
	case seconds*1000 > float64(math.MaxInt64-now):
		return 0, errTimeoutRange
	}
	return time.Duration(min(math.Ceil(max(seconds, 0)*1e9), float64(maxTimeout))), nil
}

// ParseTimeoutMillis parses the argument of BLOCK.
func ParseTimeoutMillis(arg []byte, now int64) (time.Duration, error) {
	switch ms, ok := resp.ParseInt(arg); {
	case !ok:
		return 0, resp.Error("ERR timeout is not an integer or out of range")
	case ms < 0:
		return 0, errNegativeTimeout
	case ms > math.MaxInt64-now:
		return 0, errTimeoutRange
	default:
		return time.Duration(min(ms, maxTimeout.Milliseconds())) * time.Millisecond, nil
	}
}
