package resp

// Match reports whether text fits a Redis glob pattern, made of *, ?, [a-z],
// [^a] and backslash escapes. It takes time in proportion to the product of the
// two lengths at worst.
func Match(pattern, text []byte) bool {
	if len(text) == 0 {
		return len(pattern) == 0 // as in Redis, whose commands treat a lone * apart
	}
	p, t := 0, 0
	afterStar, starEnd := -1, 0
	for t < len(text) {
		if p < len(pattern) {
			if pattern[p] == '*' {
				if p++; p == len(pattern) {
					return true
				}
				afterStar, starEnd = p, t
				continue
			}
			if n, ok := matchOne(pattern[p:], text[t]); ok {
				p, t = p+n, t+1
				continue
			}
		}
		if afterStar < 0 {
			return false
		}
		starEnd++
		p, t = afterStar, starEnd
	}
	for p < len(pattern) && pattern[p] == '*' {
		p++
	}
	return p == len(pattern)
}

// matchOne compares c with the pattern's first item, and returns that item's length.
func matchOne(pattern []byte, c byte) (int, bool) {
	switch {
	case pattern[0] == '?':
		return 1, true
	case pattern[0] == '[':
		return matchClass(pattern, c)
	case pattern[0] == '\\' && len(pattern) > 1:
		return 2, pattern[1] == c
	}
	return 1, pattern[0] == c
}

func matchClass(pattern []byte, c byte) (int, bool) {
	i, found := 1, false
	negated := i < len(pattern) && pattern[i] == '^'
	if negated {
		i++
	}
	for ; i < len(pattern) && pattern[i] != ']'; i++ {
		switch {
		case pattern[i] == '\\' && i+1 < len(pattern):
			i++
			found = found || pattern[i] == c
		case i+2 < len(pattern) && pattern[i+1] == '-':
			// Redis compares range ends as signed bytes.
			from, to := int8(pattern[i]), int8(pattern[i+2])
			found = found || (min(from, to) <= int8(c) && int8(c) <= max(from, to))
			i += 2
		default:
			found = found || pattern[i] == c
		}
	}
	return min(i+1, len(pattern)), found != negated
}
