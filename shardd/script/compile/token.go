package compile

import (
	"fmt"

	"sluice/shardd/script/vm"
)

// A tokenKind is a single character, or one of the constants.
type tokenKind int

const (
	tokenAnd tokenKind = 256 + iota
	tokenBreak
	tokenDo
	tokenElse
	tokenElseIf
	tokenEnd
	tokenFalse
	tokenFor
	tokenFunction
	tokenIf
	tokenIn
	tokenLocal
	tokenNil
	tokenNot
	tokenOr
	tokenRepeat
	tokenReturn
	tokenThen
	tokenTrue
	tokenUntil
	tokenWhile

	tokenEllipsis // operators: a longer one precedes its prefix
	tokenConcat
	tokenEqual
	tokenGreaterOrEqual
	tokenLessOrEqual
	tokenNotEqual

	tokenNumber
	tokenName
	tokenString
	tokenEOF
)

var tokenTexts = [...]string{
	"and", "break", "do", "else", "elseif", "end", "false", "for", "function", "if", "in",
	"local", "nil", "not", "or", "repeat", "return", "then", "true", "until", "while",
	"...", "..", "==", ">=", "<=", "~=",
	"<number>", "<name>", "<string>", "<eof>",
}

var keywords = func() map[string]tokenKind {
	kinds := map[string]tokenKind{}
	for kind := tokenAnd; kind <= tokenWhile; kind++ {
		kinds[kind.String()] = kind
	}
	return kinds
}()

func (k tokenKind) String() string {
	switch {
	case k >= tokenAnd:
		return tokenTexts[k-tokenAnd]
	case k < ' ' || k == 0x7f:
		return fmt.Sprintf("char(%d)", int(k))
	}
	return string([]byte{byte(k)})
}

type token struct {
	kind  tokenKind
	value vm.Value // of a name, a string or a number
	text  string   // of the same, as error messages quote it
}
