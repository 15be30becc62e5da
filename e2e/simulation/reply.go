package simulation

import "sluice/wire/resp"

// A reply is a decoded RESP value. Its zero value is no reply.
type reply struct {
	kind   byte
	text   string
	number int64
	items  []reply
}

// decodeReply decodes the whole reply at the start of encoded.
func decodeReply(encoded []byte) (r reply, rest []byte) {
	token, rest, _ := resp.NextToken(encoded)
	r = reply{kind: token.Type, text: string(token.Text), number: token.N}
	if token.Aggregate() {
		r.items = make([]reply, token.N)
		for i := range r.items {
			r.items[i], rest = decodeReply(rest)
		}
	}
	return r, rest
}

func (r reply) isError() bool { return r.kind == '-' }
func (r reply) isNil() bool   { return r.kind == '_' }

// listTexts returns the scalars of the reply, depth first.
func (r reply) listTexts() (texts []string) {
	if r.items == nil {
		return []string{r.text}
	}
	for _, item := range r.items {
		texts = append(texts, item.listTexts()...)
	}
	return texts
}
