package console

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"uuid"

	"verax/body/gate"
	"verax/body/operator"
	"verax/ledger/passkey"
	"verax/ledger/record"
)

// The list shows its first calls whole, within these bounds. The others are
// folded to a line, and can be approved only on a page that shows them whole.
const (
	maxListed        = 200
	maxUnfolded      = 20
	maxUnfoldedBytes = 128 << 10
)

var waitingPage, holdPage = parsePage("waiting.html", "card.html"), parsePage("hold.html", "card.html")

// A card is a hold. With neither an Offer nor a Problem it is folded.
type card struct {
	operator.Hold
	Offer   *operator.Offer
	Problem string
}

func (p *pages) unfold(ctx context.Context, hold operator.Hold) card {
	offer, err := p.service.Offer(ctx, record.Actor{}, hold.Ref)
	if err != nil {
		return card{Hold: hold, Problem: err.Error()}
	}
	return card{Hold: offer.Hold, Offer: &offer}
}

func (p *pages) waiting(w http.ResponseWriter, r *http.Request) {
	holds, err := p.service.Pending(r.Context(), record.Actor{}, operator.None{})
	if err != nil {
		p.fail(w, r, http.StatusInternalServerError, err)
		return
	}
	halt, err := gate.ReadHalt(p.service.Ledger.View())
	if err != nil {
		p.fail(w, r, http.StatusInternalServerError, err)
		return
	}
	cards := make([]card, min(len(holds), maxListed))
	unfolded, room := 0, maxUnfoldedBytes
	for i := range cards {
		if cards[i].Hold = holds[i]; holds[i].State != gate.Waiting || unfolded == maxUnfolded || room < 0 {
			continue
		}
		whole := p.unfold(r.Context(), holds[i])
		if unfolded++; whole.Offer != nil {
			room -= len(whole.Offer.Arguments)
		}
		if room >= 0 {
			cards[i] = whole
		}
	}
	p.render(w, r, waitingPage, view{Title: "Waiting", Nav: "Waiting", Data: struct {
		Cards  []card
		More   int
		Halted bool
	}{cards, len(holds) - len(cards), halt != nil}})
}

func (p *pages) hold(w http.ResponseWriter, r *http.Request) {
	offer, err := p.offer(r.Context(), r.PathValue("ref"))
	if err != nil {
		p.fail(w, r, http.StatusNotFound, err)
		return
	}
	p.render(w, r, holdPage, view{Title: "A held call", Nav: "Waiting", Data: card{Hold: offer.Hold, Offer: &offer}})
}

// openHolds lists a ref and its state a line, so that the script can cheaply see a change.
func (p *pages) openHolds(w http.ResponseWriter, r *http.Request) {
	holds, err := p.service.Pending(r.Context(), record.Actor{}, operator.None{})
	if err != nil {
		p.fail(w, r, http.StatusInternalServerError, err)
		return
	}
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	for _, hold := range holds {
		fmt.Fprintf(w, "%s %s\n", hold.Ref, hold.State)
	}
}

var errNoRef = errors.New("that is not the ref of a call")

func (p *pages) offer(ctx context.Context, text string) (operator.Offer, error) {
	ref, err := uuid.Parse(text)
	if err != nil {
		return operator.Offer{}, errNoRef
	}
	return p.service.Offer(ctx, record.Actor{}, ref)
}

func (s *site) beginApproval(_ http.ResponseWriter, r *http.Request) (reply, error) {
	offer, err := s.offer(r.Context(), r.PostFormValue("ref"))
	if err != nil {
		return reply{}, err
	}
	if offer.Spend != nil && !offer.Spend.Matches(strings.TrimSpace(r.PostFormValue("amount"))) {
		return reply{}, errors.New("that is not the amount as it is shown")
	}
	ref, nonce := offer.Ref, newNonce()
	challenge, err := s.service.ApproveChallenge(ref, nonce)
	if err != nil {
		return reply{}, err
	}
	return s.askPasskey(r, challenge, func(ctx context.Context, _ http.ResponseWriter, a passkey.Assertion) (reply, error) {
		return reply{}, s.service.ApproveWithPasskey(ctx, ref, nonce, a)
	})
}

func (p *pages) reject(_ http.ResponseWriter, r *http.Request) (reply, error) {
	ref, err := uuid.Parse(r.PostFormValue("ref"))
	if err != nil {
		return reply{}, errNoRef
	}
	_, err = p.service.Reject(r.Context(), sessionOf(r).actor(), ref)
	return reply{Say: "Rejected."}, err
}
