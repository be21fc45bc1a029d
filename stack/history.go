package stack

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"systole/cib"
	"systole/stack/hot"
	"systole/stack/value"
)

// Limits on a stack's earlier versions. The latest of them is kept if the record has room for it.
const (
	MaxEarlierVersions = 10
	MaxEarlierBytes    = 1 << 20
)

// Version says how a version of a stack came about. Number is 0 for a record from before versions were kept.
type Version struct {
	Number int       `json:"version"`
	At     time.Time `json:"at,omitzero"`
	By     string    `json:"by,omitempty"`
	// Revision is the revision of the configuration that applying this version made.
	Revision uint64 `json:"revision,omitempty"`
	Note     string `json:"note,omitempty"`
}

// declaration returns the stack without its history, snapshots and leaving objects, which the template does not declare.
func (s *Stack) declaration() *Stack {
	declared := *s
	declared.Earlier, declared.Snapshots, declared.FormerlyHidden = nil, nil, nil
	declared.Objects = slices.DeleteFunc(slices.Clone(s.Objects), func(o Object) bool { return o.Leaving })
	return &declared
}

func (s *Stack) declaresAs(other *Stack) bool {
	content := func(of *Stack) string {
		declared := of.declaration()
		declared.Version, declared.Hidden = Version{}, nil
		text, _ := json.Marshal(declared) // Record reports a failure.
		return string(text)
	}
	return content(s) == content(other)
}

// Succeed gives a stack the history of the stack that it replaces, which may be nil. If the two
// declare different things, the stack becomes a new version, described by made.
func (s *Stack) Succeed(old *Stack, made Version) {
	if old == nil || old.IsGone() {
		made.Number = 1
		s.Version, s.Earlier = made, nil
		return
	}
	s.Version, s.Earlier = old.Version, old.Earlier
	if s.declaresAs(old) {
		return
	}
	last := old.declaration()
	last.Version.Number = max(1, last.Version.Number)
	made.Number = last.Version.Number + 1
	s.Version, s.Earlier = made, nil
	own, _ := json.Marshal(s)
	size := 0
	for _, version := range slices.Backward(append(slices.Clip(old.Earlier), last)) {
		text, _ := json.Marshal(version)
		size += len(text) + len(`,"earlier":[]`)
		overLimit := len(s.Earlier) == MaxEarlierVersions || len(s.Earlier) > 0 && size > MaxEarlierBytes
		if overLimit || len(own)+size > MaxRecordSize {
			break
		}
		s.Earlier = slices.Insert(s.Earlier, 0, version)
	}
}

// Versions lists the kept versions, oldest first. The last is the present one.
func (s *Stack) Versions() []*Stack {
	present := s.declaration()
	present.Version.Number = max(1, present.Version.Number)
	return append(slices.Clip(s.Earlier), present)
}

// AtVersion returns a kept version, ready to be applied. 0 stands for the one before the present.
func (s *Stack) AtVersion(number int) (*Stack, error) {
	versions := s.Versions()
	at := slices.IndexFunc(versions, func(v *Stack) bool { return v.Version.Number == number })
	if number == 0 {
		at = len(versions) - 2
	}
	switch {
	case at < 0 && number == 0:
		return nil, fmt.Errorf("stack %s has no earlier version", s.Name)
	case at < 0:
		return nil, fmt.Errorf("version %d of stack %s is not kept; see systole stack history %[2]s", number, s.Name)
	}
	version := *versions[at]
	var secrets []value.Value
	for _, p := range version.Parameters {
		if hidden, err := value.ParseJSON(p.Secret); err == nil {
			secrets = append(secrets, hidden)
		}
	}
	for _, random := range version.Random {
		secrets = append(secrets, value.String(random.Value))
	}
	for _, o := range version.Objects {
		eachAt(o.Definition.Element, version.Hidden, func(_ string, attr *cib.Attr) {
			secrets = append(secrets, value.String(attr.Value))
		})
	}
	version.secrets = hot.NewSecrets(secrets...)
	return &version, nil
}

// Differences names the objects and settings in which a version differs from the one before it. It shows no values.
func (s *Stack) Differences(before *Stack) (subjects []string) {
	was, now := before.subjects(), s.subjects()
	for subject, text := range now {
		if earlier, existed := was[subject]; !existed {
			subjects = append(subjects, "+"+subject)
		} else if earlier != text {
			subjects = append(subjects, "~"+subject)
		}
	}
	for subject := range was {
		if _, stays := now[subject]; !stays {
			subjects = append(subjects, "-"+subject)
		}
	}
	slices.SortFunc(subjects, func(a, b string) int { return strings.Compare(a[1:], b[1:]) })
	return subjects
}

// subjects spells each object and setting, by its name.
func (s *Stack) subjects() map[string]string {
	texts := map[string]string{}
	for _, o := range s.Objects {
		texts[o.ID()] = string(o.Definition.CompactXML())
	}
	for _, setting := range s.Settings {
		texts[setting.String()] = setting.Value
	}
	return texts
}

// Stash removes a parameter's value from the record and its history, once that value is kept in files on the nodes.
func (s *Stack) Stash(key cib.ParameterKey, secret string) {
	for _, o := range s.Objects {
		cib.Stash(o.Definition.Element, []cib.ParameterKey{key})
	}
	for _, snapshot := range s.Snapshots {
		cib.Stash(snapshot.Element, []cib.ParameterKey{key})
	}
	for i := range s.Parameters {
		if p := &s.Parameters[i]; p.last() == value.JSON(value.String(secret)) {
			p.Value, p.Secret = hot.Masked, json.RawMessage(value.JSON(value.String(cib.KeptOnNode)))
		}
	}
	for _, version := range s.Earlier {
		version.Stash(key, secret)
	}
}
