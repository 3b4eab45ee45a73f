package auth

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/lestrrat-go/jwx/v2/jwa"
)

// A compactJWT is a token taken apart. Nothing in it is trusted yet.
type compactJWT struct {
	header     header
	signedPart string
	payload    []byte
	signature  []byte
}

type header struct {
	Algorithm string   `json:"alg"`
	KeyID     string   `json:"kid"`
	Critical  []string `json:"crit"`
}

func split(token string) (*compactJWT, error) {
	switch strings.Count(token, ".") {
	case 2:
	case 4:
		return nil, errors.New("the token is encrypted (JWE); have the issuer send a signed JWT")
	default:
		return nil, errors.New("the token is not a JWT; if it is opaque, have the issuer send JWT access tokens")
	}
	var parts [3][]byte
	for i, part := range strings.Split(token, ".") {
		var err error
		if parts[i], err = base64.RawURLEncoding.DecodeString(part); err != nil {
			return nil, errors.New("the token is not unpadded base64url; check that it was copied whole, with nothing around it")
		}
	}
	signedPart, _, _ := strings.CutLast(token, ".")
	jwt := &compactJWT{signedPart: signedPart, payload: parts[1], signature: parts[2]}
	if json.Unmarshal(parts[0], &jwt.header) != nil {
		return nil, errors.New("the token's header is not a valid JOSE header")
	}
	if len(jwt.header.Critical) > 0 {
		return nil, errors.New("the token's header demands extensions (crit), and none is supported")
	}
	switch alg := jwa.SignatureAlgorithm(jwt.header.Algorithm); alg {
	case jwa.ES256, jwa.EdDSA, jwa.RS256:
		return jwt, nil
	default:
		return nil, fmt.Errorf("the token's algorithm is %.20q; only ES256, EdDSA and RS256 are accepted", alg)
	}
}

// identity is the claims that make a tenant.
type identity struct {
	Issuer  string  `json:"iss"`
	Subject string  `json:"sub"`
	Tenant  *string `json:"tenant,omitzero"`
	Org     *string `json:"org,omitzero"`
}

type claims struct {
	identity
	Audience  oneOrMany `json:"aud"`
	Expires   float64   `json:"exp"`
	NotBefore float64   `json:"nbf"`
	ID        string    `json:"jti"`
	Scope     oneOrMany `json:"scope"`
	Scp       oneOrMany `json:"scp"`
}

// oneOrMany is a claim that may be a string or an array of strings.
type oneOrMany []string

func (o *oneOrMany) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	if dec.PeekKind() == '"' {
		*o = make(oneOrMany, 1)
		return json.UnmarshalDecode(dec, &(*o)[0])
	}
	return json.UnmarshalDecode(dec, (*[]string)(o))
}

// identify reads the claims of a token whose signature is good. Expiry is
// left to Check, which tests it on every call.
func (v *Verifier) identify(jwt *compactJWT) (*Caller, error) {
	var c claims
	if err := json.Unmarshal(jwt.payload, &c); err != nil {
		if wrong, ok := errors.AsType[*json.SemanticError](err); ok && wrong.JSONPointer != "" {
			return nil, fmt.Errorf("the token's claim %q has the wrong type", wrong.JSONPointer[1:])
		}
		return nil, errors.New("the token's claims are not a JSON object with each name once")
	}
	switch {
	case c.Issuer != v.issuer:
		return nil, fmt.Errorf("the token's issuer (iss) is %.200q; expected %q", c.Issuer, v.issuer)
	case len(c.Audience) == 0:
		return nil, fmt.Errorf("the token has no audience (aud); expected one of %q", v.audiences)
	case !slices.ContainsFunc(c.Audience, func(aud string) bool { return slices.Contains(v.audiences, aud) }):
		return nil, fmt.Errorf("the token's audience (aud) is %.200q; expected one of %q", strings.Join(c.Audience, ", "), v.audiences)
	case c.Subject == "":
		return nil, errors.New("the token has no subject (sub)")
	case c.Expires == 0:
		return nil, errors.New("the token has no expiry (exp)")
	case time.Until(numericDate(c.NotBefore)) > clockSkew:
		return nil, fmt.Errorf("the token is not valid before %s; check both clocks", numericDate(c.NotBefore).Format(time.RFC3339))
	}
	tenant, err := c.tenantKey()
	if err != nil {
		return nil, err
	}
	return &Caller{
		Subject: c.Subject,
		Tenant:  tenant,
		Scopes:  c.scopes(),
		TokenID: jwt.id(c.ID),
		Expires: numericDate(c.Expires),
	}, nil
}

func (c *claims) scopes() []string {
	granted := c.Scope
	if granted == nil {
		granted = c.Scp
	}
	scopes := strings.Fields(strings.Join(granted, " "))
	slices.Sort(scopes)
	return slices.Clip(slices.Compact(scopes))
}

// TenantKey gives the Caller.Tenant of a token that has no tenant or org claim.
func TenantKey(issuer, subject string) (string, error) {
	return identity{Issuer: issuer, Subject: subject}.tenantKey()
}

func (id identity) tenantKey() (string, error) {
	if id.Tenant != nil {
		id.Org = nil
	}
	encoded, err := json.Marshal(id)
	if err == nil {
		err = (*jsontext.Value)(&encoded).Canonicalize()
	}
	return hexHash(encoded), err
}

func hexHash(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

// numericDate clamps, since converting a huge float to an integer is undefined.
func numericDate(seconds float64) time.Time {
	const endOfYear9999 = 253402300799
	return time.Unix(int64(min(max(seconds, 0), endOfYear9999)), 0).UTC()
}
