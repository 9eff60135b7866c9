package control

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"time"

	"github.com/bulkhead/bulkhead/internal/control/store"
)

// SessionLife is how long a sign-in to the console lasts.
const SessionLife = 12 * time.Hour

// ErrNoSession is the error of a session that has expired, was ended, or is not this store's.
var ErrNoSession = errors.New("the session has ended; sign in again")

// Session is a sign-in to the console. The browser keeps it, encrypted under the
// store's key, so signing in writes nothing and holds on every control process.
type Session struct {
	// Token is the name of the token, and Secret the token itself.
	Token, Secret string
	Began         time.Time
	// Proof is what the session's forms carry, to show that the console made them.
	Proof string
}

// sessionPurpose ties a session to this store. One that is made from a backup has the same
// key, but not the sign-outs that came after the backup.
func (s *Service) sessionPurpose() string { return "console session/" + s.store.Log() }

// SessionRealm is the same for controls that accept each other's sessions, and no secret.
func (s *Service) SessionRealm() string {
	return hex.EncodeToString(hashToken(s.sessionPurpose() + s.store.Key().Text())[:4])
}

// BeginSession returns the text of a new session. It does not check the token.
func (s *Service) BeginSession(token, secret string) string {
	plain, _ := json.Marshal(Session{Token: token, Secret: secret, Began: s.options.Now(), Proof: rand.Text()}) // Its fields all encode.
	return base64.RawURLEncoding.EncodeToString(s.store.Seal(plain, s.sessionPurpose()))
}

// ResumeSession reads what BeginSession returned. The token may have ended since.
// Where only the store fails, it returns the session with the error.
func (s *Service) ResumeSession(ctx context.Context, text string) (Session, error) {
	var session Session
	data, err := base64.RawURLEncoding.DecodeString(text)
	if err == nil {
		data, err = s.store.Unseal(data, s.sessionPurpose())
	}
	if err != nil || json.Unmarshal(data, &session) != nil || s.options.Now().Sub(session.Began) >= SessionLife {
		return Session{}, ErrNoSession
	}
	var ended bool
	err = s.store.Read(ctx, func(tx *store.Tx) (err error) {
		ended, err = tx.SignedOut(session.Token, session.Began)
		return err
	})
	if ended {
		return Session{}, ErrNoSession
	}
	return session, err
}

// EndSession makes a session's text useless, wherever a copy of it is.
func (s *Service) EndSession(ctx context.Context, session Session) error {
	now := s.options.Now()
	return s.store.Write(ctx, func(tx *store.Tx) error {
		// The margin is for controls whose clocks differ.
		return tx.SignOut(session.Token, session.Began, now, now.Add(-2*SessionLife))
	})
}
