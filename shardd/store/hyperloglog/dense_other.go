//go:build !amd64

package hyperloglog

func mergePrefix(*[registerCount]uint8, []byte) (count int) { return 0 }

func packPrefix(*[registerCount]uint8, []byte) (count int) { return 0 }
