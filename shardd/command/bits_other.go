//go:build !amd64

package command

func countOnesAhead([]byte) (ones, done int) { return 0, 0 }
func andAhead(_, _ []byte) (done int)        { return 0 }
func orAhead(_, _ []byte) (done int)         { return 0 }
