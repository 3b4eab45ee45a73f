package console

import (
	"errors"
	"fmt"
	"net/http"
	"uuid"

	"verax/ledger/audit"
)

var storyPage = parsePage("story.html", "badge.html")

func (p *pages) story(w http.ResponseWriter, r *http.Request) {
	unknown := fmt.Errorf("no decision has the ref %.80q; Activity lists them", r.PathValue("ref"))
	ref, err := uuid.Parse(r.PathValue("ref"))
	if err != nil {
		p.fail(w, r, http.StatusNotFound, unknown)
		return
	}
	switch x, err := audit.Explain(p.service.Ledger.View(), ref); {
	case errors.Is(err, audit.ErrNotFound):
		p.fail(w, r, http.StatusNotFound, unknown)
	case err != nil:
		p.fail(w, r, http.StatusInternalServerError, err)
	default:
		p.render(w, r, storyPage, view{Title: "Call " + ref.String(), Nav: "Activity", Data: x})
	}
}
