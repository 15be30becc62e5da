package command

import "sluice/wire/resp"

// Errors that several families of commands share.
const (
	ErrWrongType resp.Error = "WRONGTYPE Operation against a key holding the wrong kind of value"
	ErrNoSuchKey resp.Error = "ERR no such key"

	errNotFloat resp.Error = "ERR value is not a valid float"
	errNegative resp.Error = "ERR value is out of range, must be positive"
	errOverflow resp.Error = "ERR increment or decrement would overflow"

	errNumKeys       resp.Error = "ERR numkeys should be greater than 0"
	errNegativeLimit resp.Error = "ERR LIMIT can't be negative"
)

func parseInt(arg []byte) (int64, error) {
	n, ok := resp.ParseInt(arg)
	if !ok {
		return 0, resp.ErrNotInteger
	}
	return n, nil
}

// parseAtLeast parses an integer, and has one error for any other text and for too small a number.
func parseAtLeast(arg []byte, least int64, otherwise error) (int64, error) {
	n, ok := resp.ParseInt(arg)
	if !ok || n < least {
		return 0, otherwise
	}
	return n, nil
}

func parseFloat(arg []byte) (float64, error) {
	f, ok := resp.ParseFloat(arg)
	if !ok {
		return 0, errNotFloat
	}
	return f, nil
}

// parseNonNegative parses an integer, and has its own error for a negative one.
func parseNonNegative(arg []byte, ifNegative error) (int64, error) {
	n, err := parseInt(arg)
	if n < 0 {
		return 0, ifNegative
	}
	return n, err
}
