package auth

import (
	"cmp"
	"encoding/json/v2"
	"errors"
	"regexp"
	"strings"
	"unicode/utf8"
)

func (jwt *compactJWT) id(jti string) string {
	return cmp.Or(jti, "sha256:"+hexHash([]byte(jwt.signedPart)))
}

// TokenID gives what Caller.TokenID is for a token, without checking the token.
func TokenID(token string) (string, error) {
	jwt, err := split(token)
	if err != nil {
		return "", err
	}
	var c claims
	if json.Unmarshal(jwt.payload, &c) != nil {
		return "", errors.New("the token's claims cannot be read")
	}
	return jwt.id(c.ID), nil
}

// ErrWholeToken means that a token was given where its id belongs.
var ErrWholeToken = errors.New("that is a whole token, not its id, and the ledger must not hold one")

// tokenText finds a JWT in other text: eyJ is how a JSON object begins in base64.
var tokenText = regexp.MustCompile(`eyJ[\w-]+\.[\w-]+\.`)

// CheckTypedID refuses what a person cannot have meant as a token's id. The error never holds id.
func CheckTypedID(id string) error {
	if _, err := split(id); err == nil || tokenText.MatchString(id) {
		return ErrWholeToken
	}
	if id == "" || id != strings.TrimSpace(id) || !utf8.ValidString(id) {
		return errors.New("a token's id is text with no space around it")
	}
	return nil
}
