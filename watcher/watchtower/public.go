package watchtower

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"

	"golang.org/x/mod/sumdb/tlog"

	"verax/checkpoint"
	"verax/watcher"
	"verax/watcher/watchtower/fleet"
)

const (
	checkpointPath = "/add-checkpoint"
	maxProofLines  = 63
	// maxOfferBytes leaves room for the longest proof and for other witnesses' signatures.
	maxOfferBytes = 128 << 10
	plainText     = "text/plain; charset=utf-8"
)

// Handler serves bodies: heartbeats, and the calls of c2sp.org/tlog-witness.
func (t *Tower) Handler() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("POST /heartbeat", call(checkpoint.MaxHeartbeatBytes, t.heartbeat))
	mux.Handle("POST "+checkpointPath, call(maxOfferBytes, t.addCheckpoint))
	mux.Handle("GET /{hash}/checkpoint", call(0, t.latestCheckpoint))
	return mux
}

type answer struct {
	code              int
	contentType, text string
}

func refuse(code int, err error) answer {
	switch {
	case errors.Is(err, errUnknown):
		code = http.StatusNotFound
	case errors.Is(err, errStore):
		code = http.StatusServiceUnavailable
	}
	return answer{code, plainText, err.Error() + "\n"}
}

func call(limit int64, serve func(context.Context, *http.Request, []byte) answer) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var a answer
		if content, err := io.ReadAll(http.MaxBytesReader(w, r.Body, limit)); err != nil {
			a = refuse(http.StatusBadRequest, fmt.Errorf("the request is cut short, or over %d bytes", limit))
		} else {
			// A caller that hangs up must not look like a store that fails.
			ctx, cancel := context.WithTimeout(context.WithoutCancel(r.Context()), storePatience)
			defer cancel()
			a = serve(ctx, r, content)
		}
		w.Header().Set("Content-Type", a.contentType)
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		w.WriteHeader(a.code)
		_, _ = io.WriteString(w, a.text)
	}
}

func (t *Tower) heartbeat(ctx context.Context, _ *http.Request, file []byte) answer {
	unchecked, err := checkpoint.ParseHeartbeat(file)
	if err != nil {
		return refuse(http.StatusBadRequest, err)
	}
	seen, err := t.watched(ctx, unchecked.Origin())
	if err != nil {
		return refuse(http.StatusNotFound, err)
	}
	beat, err := unchecked.Open(seen.Key.Key)
	if err != nil {
		return refuse(http.StatusForbidden, checkpoint.ErrSignature)
	}
	err = t.update(ctx, seen, func(body *fleet.Body, now watcher.Instant) (bool, error) {
		return body.Hear(beat, file, now, t.rules)
	})
	if err != nil {
		return refuse(http.StatusConflict, err)
	}
	return answer{http.StatusOK, plainText, ""}
}

func (t *Tower) addCheckpoint(ctx context.Context, _ *http.Request, request []byte) answer {
	offer, err := parseOffer(request)
	if err != nil {
		return refuse(http.StatusBadRequest, err)
	}
	seen, err := t.watched(ctx, offer.Head.Origin)
	if err != nil {
		return refuse(http.StatusNotFound, err)
	}
	if offer.Head, offer.Signed, err = checkpoint.OwnSignature(offer.Signed, seen.Key.Key); err != nil {
		return refuse(http.StatusForbidden, checkpoint.ErrSignature)
	}
	if offer.Old > offer.Head.Size {
		return refuse(http.StatusBadRequest, errors.New("the old size is above the checkpoint's"))
	}
	var line []byte
	var held int64
	err = t.update(ctx, seen, func(body *fleet.Body, now watcher.Instant) (changed bool, err error) {
		held = body.Head.Size
		line, changed, err = body.Cosign(offer, t.cosigner, now)
		return changed, err
	})
	switch {
	case errors.Is(err, fleet.ErrOldSize):
		return answer{http.StatusConflict, "text/x.tlog.size", fmt.Sprintln(held)}
	case err != nil:
		return refuse(http.StatusUnprocessableEntity, err)
	}
	return answer{http.StatusOK, plainText, string(line)}
}

// parseOffer checks no signature.
func parseOffer(request []byte) (offer fleet.Offer, err error) {
	header, signed, _ := bytes.Cut(request, []byte("\n\n"))
	lines := bytes.SplitN(header, []byte("\n"), maxProofLines+2)
	offer.Old, _ = strconv.ParseInt(string(bytes.TrimPrefix(lines[0], []byte("old "))), 10, 64)
	if offer.Old < 0 || string(lines[0]) != fmt.Sprint("old ", offer.Old) {
		return offer, errors.New(`the first line is not "old" and a size`)
	}
	if len(lines)-1 > maxProofLines {
		return offer, fmt.Errorf("the proof has over %d lines", maxProofLines)
	}
	for _, line := range lines[1:] {
		hash, err := tlog.ParseHash(string(line))
		if err != nil || hash.String() != string(line) {
			return offer, errors.New("a line of the proof is not a hash in base64")
		}
		offer.Proof = append(offer.Proof, hash)
	}
	offer.Signed = signed
	offer.Head, err = checkpoint.ParseHead(signed)
	return offer, err
}

func (t *Tower) latestCheckpoint(ctx context.Context, r *http.Request, _ []byte) answer {
	hash, err := hex.DecodeString(r.PathValue("hash"))
	if err != nil || len(hash) != sha256.Size {
		return refuse(http.StatusNotFound, errUnknown)
	}
	body, err := t.byHash(ctx, [sha256.Size]byte(hash))
	switch {
	case err != nil:
		return refuse(http.StatusServiceUnavailable, errStore)
	case body == nil || body.Checkpoint == "":
		return refuse(http.StatusNotFound, errors.New("nothing is cosigned for this origin"))
	}
	return answer{http.StatusOK, plainText, body.Checkpoint}
}
