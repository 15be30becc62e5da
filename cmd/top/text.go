package top

import (
	"slices"
	"strings"

	"github.com/rivo/uniseg"
)

// shorten cuts text down to a number of cells, between two characters.
func shorten(text string, width int) string {
	if uniseg.StringWidth(text) <= width {
		return text
	}
	end := 0
	for chars := uniseg.NewGraphemes(text); chars.Next() && chars.Width() < width; width -= chars.Width() {
		_, end = chars.Positions()
	}
	return text[:end] + "…"
}

var bars = []rune("▁▂▃▄▅▆▇█")

// sparkline draws the end of a history, from zero to its peak. What is unknown stays blank.
func sparkline(h history, width int) string {
	shown := h[max(len(h)-width, 0):]
	line := slices.Repeat([]rune{' '}, width)
	for i, value := range shown {
		if value != unknown {
			peak := max(slices.Max(shown), 1)
			line[width-len(shown)+i] = bars[(value*int64(len(bars)-1)+peak/2)/peak]
		}
	}
	return string(line)
}

const columnGap = "  "

// A table is lines of text whose columns line up on a terminal.
type table struct {
	head string
	rows []string
}

// A column has a least width, so that it does not jump as its figures change.
// As in a printf verb, a negative one aligns to the left.
type column struct {
	name  string
	width int
}

func newTable(columns []column, rows [][]string) table {
	head := make([]string, len(columns))
	rows = append([][]string{head}, rows...)
	for i, c := range columns {
		head[i] = c.name
		width := max(c.width, -c.width)
		for _, row := range rows {
			width = max(width, uniseg.StringWidth(row[i]))
		}
		for _, row := range rows {
			padding := strings.Repeat(" ", width-uniseg.StringWidth(row[i]))
			if c.width < 0 {
				row[i] += padding
			} else {
				row[i] = padding + row[i]
			}
		}
	}
	lines := make([]string, len(rows))
	for i, row := range rows {
		lines[i] = strings.TrimRight(strings.Join(row, columnGap), " ")
	}
	return table{lines[0], lines[1:]}
}
