package command

import "slices"

// A Guess is the header of an aggregate whose length is not known yet.
// If it has the right number of digits, what follows it never has to move.
type Guess struct{ from, to int }

// GuessHeader writes the header of an array that may turn out not to have n elements.
func (c *Context) GuessHeader(n int) Guess {
	from := c.Mark()
	c.Array(n)
	return Guess{from, c.Mark()}
}

// correct puts what write writes in the place of a guess.
func (c *Context) correct(g Guess, write func()) {
	var header [24]byte
	end := c.Mark()
	write()
	n := copy(header[:], c.Buf[end:])
	c.Buf = slices.Replace(c.Buf[:end], g.from, g.to, header[:n]...)
}

// CorrectArray gives such an array its real length.
func (c *Context) CorrectArray(g Guess, n int) { c.correct(g, func() { c.Array(n) }) }
