package record

import (
	"bytes"
	"math/rand/v2"
	"testing"
)

func TestHandedOffJobsAreRecordedOnce(t *testing.T) {
	source := rand.NewChaCha8([32]byte{1})
	random, batch := rand.New(source), Batch{Enabled: true}
	var frames [][]byte
	for i := range 200 {
		job := make([]byte, MinExcerptSize+random.IntN(20_000))
		_, _ = source.Read(job)
		if frames = append(frames, append([]byte("reply "), job...)); i%50 > 0 { // the others were pushed earlier
			batch.Add(&Record{Type: Command, Body: append([]byte("push "), job...)})
		}
	}
	var finder ExcerptFinder
	var r Record
	for i, frame := range frames {
		start := len(batch.Encoded)
		finder.AddRetain(&batch, Record{Type: Retain, Session: 7, Number: int64(i), Body: frame})
		_, err := r.Parse(batch.Encoded[start:])
		if isShared := len(r.Body) < 2*comparisonStep; err != nil || isShared != (i%50 > 0) {
			t.Fatalf("frame %d of %d bytes takes %d: %v", i, len(frame), len(r.Body), err)
		}
		if r.Type == RetainExcerpt {
			err = r.ExpandExcerpt(batch.Encoded[:start], nil)
		}
		if err != nil || r.Type != Retain || r.Number != int64(i) || !bytes.Equal(r.Body, frame) {
			t.Fatalf("frame %d came back changed: %v", i, err)
		}
	}
}

func FuzzExpandExcerpt(f *testing.F) {
	f.Add([]byte("\x04\x03head"), []byte("preceding"))
	f.Fuzz(func(t *testing.T, body, preceding []byte) {
		r := Record{Type: RetainExcerpt, Body: body}
		if r.ExpandExcerpt(preceding, nil) == nil && len(r.Body) > len(body)+len(preceding) {
			t.Fatalf("%d and %d bytes expanded to %d", len(body), len(preceding), len(r.Body))
		}
	})
}
