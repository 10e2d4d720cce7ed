package importer

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/importer/gocode"
)

// topics name the settings that services may share, by their source. The order of these calls has no effect.
var topics = []struct {
	name    string
	pattern *regexp.Regexp
}{
	{"security", regexp.MustCompile(`^(Edit\w+ \w+\.(SecurityContext|Automount)|WithServiceAccount|WithIdentity|WithAPIToken)`)},
	{"env", regexp.MustCompile(`^(Edit\w+ c\.Env|With(Env|FieldEnv|Secret|Config|outServiceLinks)\()`)},
	{"probes", regexp.MustCompile(`^With\w+Probe\(`)},
	{"resources", regexp.MustCompile(`^WithResources\(`)},
	{"metadata", regexp.MustCompile(`^(With(Labels|\w*Annotations)\(|Edit\w+ \w\.Labels)`)},
	{"ports", regexp.MustCompile(`^(Edit\w+ \S+\.Ports|WithPortName\()`)},
	{"volumes", regexp.MustCompile(`^With(Volume|\w*Mount)\(`)},
	{"placement", regexp.MustCompile(`^(InNamespace|With(NodeSelector|Tolerations|PriorityClass))\(`)},
	{"settings", regexp.MustCompile(`^(Edit|AdoptExisting|With(PullPolicy|TerminationGrace|Replicas|RollingUpdate|PDB|Scaling|Autoscaling))`)},
}

// volumeByPlace matches an edit for which the order of volumes or mounts does count.
var volumeByPlace = regexp.MustCompile(`\.Volume(s|Mounts)\[`)

// sharedSetting is a call, or one statement of an edit, and the services that have it.
type sharedSetting struct {
	call  gocode.Call
	text  string
	topic string
	users []int
}

// shared is a function for With.
type shared struct {
	name  string
	users []int
	chain *gocode.Chain
}

// settingsOf splits the edits of a chain into their statements.
func settingsOf(chain *gocode.Chain) (calls []gocode.Call) {
	for _, call := range chain.Calls {
		if !strings.HasPrefix(call.Name, "Edit") {
			calls = append(calls, call)
			continue
		}
		edit := call.Args[0].(*gocode.Edit)
		for i := range edit.Changes {
			calls = append(calls, gocode.Call{Name: call.Name, Args: []any{&gocode.Edit{Of: edit.Of, Changes: edit.Changes[i : i+1]}}})
		}
	}
	return calls
}

// join is the reverse of settingsOf.
func join(chain *gocode.Chain, calls []gocode.Call) *gocode.Chain {
	chain.Calls = slices.DeleteFunc(slices.Clone(calls), func(call gocode.Call) bool { return strings.HasPrefix(call.Name, "Edit") })
	for _, call := range calls {
		if strings.HasPrefix(call.Name, "Edit") {
			one := call.Args[0].(*gocode.Edit)
			edit := chain.Edit(call.Name, one.Of)
			edit.Changes = append(edit.Changes, one.Changes...)
		}
	}
	return chain
}

// share moves the settings that the same services have into functions, where that saves lines. local reports whether a call
// needs a parameter of its service's function.
func share(services []*service, p gocode.Printer, names gocode.Names, local func(gocode.Call) bool) (functions []shared) {
	var all []*sharedSetting
	byText, own := map[string]*sharedSetting{}, make([][]*sharedSetting, len(services))
	countsVolumes := make([]bool, len(services))
	for i, s := range services {
		for _, call := range settingsOf(s.chain) {
			var text string
			if strings.HasPrefix(call.Name, "Edit") {
				edit := call.Args[0].(*gocode.Edit)
				text = call.Name + " " + p.Statement(edit.Of, edit.Changes[0])
			} else {
				text = p.Call(call)
			}
			countsVolumes[i] = countsVolumes[i] || volumeByPlace.MatchString(text)
			if byText[text] == nil {
				byText[text] = &sharedSetting{call: call, text: text}
				all = append(all, byText[text])
			}
			byText[text].users, own[i] = append(byText[text].users, i), append(own[i], byText[text])
		}
	}
	byUsers := map[string][]*sharedSetting{}
	for _, setting := range all {
		for i := 0; i < len(topics) && setting.topic == "" && len(setting.users) > 1 && !local(setting.call); i++ {
			pinned := topics[i].name == "volumes" && slices.ContainsFunc(setting.users, func(user int) bool { return countsVolumes[user] })
			if !pinned && topics[i].pattern.MatchString(setting.text) {
				users := fmt.Sprint(setting.users)
				setting.topic, byUsers[users] = topics[i].name, append(byUsers[users], setting)
			}
		}
	}
	groups := slices.SortedFunc(maps.Values(byUsers), func(a, b []*sharedSetting) int {
		if more := len(b[0].users) - len(a[0].users); more != 0 {
			return more
		}
		return slices.Compare(a[0].users, b[0].users)
	})
	moved, with := map[*sharedSetting]bool{}, make([][]any, len(services))
	for _, group := range groups {
		const linesOfFunction = 4
		var calls []gocode.Call
		lines, users, name := 0, group[0].users, "common"
		for _, setting := range group {
			calls, lines = append(calls, setting.call), lines+1+strings.Count(setting.text, "\n")
		}
		if lines*(len(users)-1) <= linesOfFunction {
			continue
		}
		if len(users) < len(services) {
			name = nameOf(group)
		}
		function := shared{names.New(name, ""), users, join(&gocode.Chain{}, calls)}
		for _, user := range users {
			with[user] = append(with[user], identifier(function.name))
		}
		for _, setting := range group {
			moved[setting] = true
		}
		functions = append(functions, function)
	}
	for i, s := range services {
		calls := (&gocode.Chain{}).AddIf(with[i] != nil, "With", with[i]...).Calls
		for _, setting := range own[i] {
			if !moved[setting] {
				calls = append(calls, setting.call)
			}
		}
		join(s.chain, calls)
	}
	return functions
}

var (
	// oneCall matches a call, and its first argument if that is short text or a number.
	oneCall = regexp.MustCompile(`^(?:With|In)(\w+)\((?:pulumi\.String\()?("[\w-]{1,24}"|\d+)?`)
	// oneStatement matches the edited type, the fields, and either a removal or short text.
	oneStatement = regexp.MustCompile(`^Edit(\w+) \w\.(?:Spec\.)?([\w.\[\]]+)\S* = (?:(""$|nil$|0$|without\([^,]*)|("[\w-]{1,24}"$))?(.*)`)
	index        = regexp.MustCompile(`\[\d*\]?`)
)

// nameOf names a single setting after what it sets, and a group after its first two topics.
func nameOf(group []*sharedSetting) string {
	if !slices.ContainsFunc(group, func(s *sharedSetting) bool { return s.topic != "volumes" }) {
		return "with " + strings.Split(group[0].text, `"`)[1] + " volume"
	} else if call := oneCall.FindStringSubmatch(group[0].text); len(group) == 1 && call != nil {
		return strings.Replace("with "+call[1], "with out", "without ", 1) + " " + strings.ToLower(call[2])
	} else if edit := oneStatement.FindStringSubmatch(group[0].text); len(group) == 1 && edit != nil {
		fields := edit[1] + " " + index.ReplaceAllString(edit[2], "")
		if edit[3] != "" {
			return "without " + fields + strings.ToLower(edit[5])
		}
		return "with " + fields + edit[4]
	}
	var found []string
	for _, topic := range topics {
		if len(found) < 2 && slices.ContainsFunc(group, func(s *sharedSetting) bool { return s.topic == topic.name }) {
			found = append(found, topic.name)
		}
	}
	return "shared " + strings.Join(found, " and ")
}
