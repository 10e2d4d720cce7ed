package syncspec

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
)

// DefaultPrefix is the annotation prefix that an empty one stands for.
const DefaultPrefix = "sync.servicedeploy"

const (
	keyEnabled  = "enabled"
	keyPeriod   = "period"
	keySchedule = "schedule"
	keyTimeZone = "time-zone"
	keyPolicy   = "policy"
)

var keys = []string{keyEnabled, keyPeriod, keySchedule, keyTimeZone, keyPolicy}

// ResolvePrefix returns prefix, or the default for an empty one, if it can start an annotation's key.
func ResolvePrefix(prefix string) (string, error) {
	prefix = cmp.Or(prefix, DefaultPrefix)
	if len(validation.IsDNS1123Subdomain(prefix)) > 0 {
		return "", fmt.Errorf(`annotation prefix %q is not valid: use a lower-case DNS name with no slash, such as "sync.example.com"`,
			prefix)
	}
	return prefix, nil
}

// Annotations returns the annotations that store s, or everything that is wrong with it: "enabled", and one
// for each other field that is set. An empty prefix is [DefaultPrefix].
func (s Spec) Annotations(prefix string) (map[string]string, error) {
	prefix, err := ResolvePrefix(prefix)
	_, invalid := Resolve(s)
	if err := errors.Join(err, invalid); err != nil {
		return nil, err
	}
	annotations := map[string]string{}
	set := func(key, value string) {
		if value != "" {
			annotations[prefix+"/"+key] = value
		}
	}
	set(keyEnabled, strconv.FormatBool(s.Enabled))
	if s.Period != 0 {
		set(keyPeriod, formatPeriod(s.Period))
	}
	set(keySchedule, s.Schedule)
	set(keyTimeZone, s.TimeZone)
	set(keyPolicy, string(s.Policy))
	return annotations, nil
}

// Decode reads and validates a spec, and fills in its defaults. No annotations give a disabled spec.
func Decode(annotations map[string]string, prefix string) (Spec, error) {
	prefix, err := ResolvePrefix(prefix)
	if err != nil {
		return Spec{}, err
	}
	var (
		s    Spec
		errs []error
	)
	for _, full := range slices.Sorted(maps.Keys(annotations)) {
		if key, ok := strings.CutPrefix(full, prefix+"/"); ok {
			if err := s.set(key, annotations[full]); err != nil {
				errs = append(errs, fmt.Errorf("annotation %s: %w", full, err))
			}
		}
	}
	s, err = Resolve(s)
	if err := errors.Join(append(errs, err)...); err != nil {
		return Spec{}, err
	}
	return s, nil
}

func (s *Spec) set(key, value string) (err error) {
	if value == "" && slices.Contains(keys, key) {
		return errors.New("the value is empty: give it one, or remove the annotation")
	}
	switch key {
	case keyEnabled:
		if value != "true" && value != "false" {
			return fmt.Errorf(`%q is neither "true" nor "false": use one of them`, value)
		}
		s.Enabled = value == "true"
	case keyPeriod:
		s.Period, err = ParsePeriod(value)
	case keySchedule:
		s.Schedule = value
	case keyTimeZone:
		s.TimeZone = value
	case keyPolicy:
		s.Policy = Policy(value)
	default:
		err = checkSpelling(key)
	}
	return err
}

var separators = strings.NewReplacer("-", "", "_", "")

// checkSpelling refuses near misses, because an ignored "timeZone" would silently mean UTC.
// Other keys pass: the prefix may be shared, and a later version may add some.
func checkSpelling(key string) error {
	for _, known := range keys {
		if strings.EqualFold(separators.Replace(key), separators.Replace(known)) {
			return fmt.Errorf("the key is misspelled: write %q", known)
		}
	}
	return nil
}
