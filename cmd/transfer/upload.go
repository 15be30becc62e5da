package transfer

import (
	"context"

	"sluice/shardd/stream"
)

// maxUnansweredChunks bounds the data on its way to a shard, and so how late its refusal is noticed.
const maxUnansweredChunks = 16

// An upload is the stage of one shard.
type upload struct {
	*connection
	unansweredCount int
}

func (u *upload) sendChunk(ctx context.Context, chunk []byte) error {
	if err := u.awaitAnswers(ctx, maxUnansweredChunks-1); err != nil {
		return err
	}
	u.unansweredCount++
	return u.send(ctx, stream.TransferLoad, chunk)
}

func (u *upload) sendRequest(ctx context.Context, messageType stream.Type, request *stream.CommitRequest) error {
	u.unansweredCount++
	return u.sendJSON(ctx, messageType, request)
}

// awaitAnswers waits until at most limit messages are unanswered.
func (u *upload) awaitAnswers(ctx context.Context, limit int) error {
	for ; u.unansweredCount > limit; u.unansweredCount-- {
		if _, err := u.receive(ctx); err != nil {
			return err
		}
	}
	return nil
}
