package kubenode

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes/scheme"
	clienttesting "k8s.io/client-go/testing"
	psa "k8s.io/pod-security-admission/api"
	"k8s.io/pod-security-admission/policy"
)

const (
	pods   = "pods"
	claims = "persistentvolumeclaims"
)

var kinds = map[string]string{pods: "Pod", claims: "PersistentVolumeClaim", "configmaps": "ConfigMap"}

type object interface {
	runtime.Object
	metav1.Object
}

type event struct {
	Type   watch.EventType `json:"type"`
	Object runtime.Object  `json:"object"`
}

// api serves client-go's fake object store over HTTP, and adds what a real
// server has and the fake lacks: UIDs, preconditions, graceful deletion,
// label selectors on watches, and the restricted Pod Security Standard.
type api struct {
	// created may change each new Pod before it is stored. It is called with mu held.
	created func(*corev1.Pod)

	mu      sync.Mutex
	store   clienttesting.ObjectTracker
	version int
	history []event       // of Pods; each one's resource version orders them
	expired int           // watches from before this version are refused
	changed chan struct{} // closed and replaced at each change
	used    map[string]bool
	faults  map[string][]error
}

func newAPI(created func(*corev1.Pod)) *api {
	return &api{
		created: created, store: clienttesting.NewObjectTracker(scheme.Scheme, scheme.Codecs.UniversalDecoder()),
		version: 1, changed: make(chan struct{}), used: map[string]bool{}, faults: map[string][]error{},
	}
}

func (a *api) handler() http.Handler {
	mux := http.NewServeMux()
	const collection = "/api/v1/namespaces/" + Namespace + "/{resource}"
	for pattern, verb := range map[string]string{
		"GET " + collection: "list", "POST " + collection: "create",
		"GET " + collection + "/{name}": "get", "PATCH " + collection + "/{name}": "patch", "DELETE " + collection + "/{name}": "delete",
	} {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) { a.serve(w, r, verb) })
	}
	return mux
}

func (a *api) serve(w http.ResponseWriter, r *http.Request, verb string) {
	w.Header().Set("Content-Type", "application/json")
	if r.FormValue("watch") == "true" {
		verb = "watch"
	}
	body, _ := io.ReadAll(r.Body)
	answer, err := a.call(r, verb, body)
	if err != nil {
		status := statusOf(err)
		w.WriteHeader(int(status.Code))
		answer = status
	} else if verb == "watch" {
		a.watchPods(w, r)
		return
	}
	_ = json.NewEncoder(w).Encode(answer)
}

func statusOf(err error) *metav1.Status {
	failure, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok {
		failure = apierrors.NewBadRequest(err.Error())
	}
	status := failure.Status()
	status.APIVersion, status.Kind = "v1", "Status"
	return &status
}

func resourceOf(name string) schema.GroupVersionResource {
	return corev1.SchemeGroupVersion.WithResource(name)
}

func (a *api) call(r *http.Request, verb string, body []byte) (runtime.Object, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	resource := r.PathValue("resource")
	call := verb + " " + resource
	a.used[call] = true
	if faults := a.faults[call]; len(faults) > 0 {
		a.faults[call] = faults[1:]
		return nil, faults[0]
	}
	switch verb {
	case "watch":
		return nil, nil
	case "list":
		return a.list(resource, r.FormValue("labelSelector"))
	case "create":
		decoded, _, err := scheme.Codecs.UniversalDeserializer().Decode(body, nil, nil)
		if err != nil {
			return nil, err
		}
		return decoded, a.create(resource, decoded.(object), r.FormValue("dryRun") != "")
	}
	found, err := a.get(resource, r.PathValue("name"))
	switch {
	case err != nil:
		return nil, err
	case verb == "patch":
		// Decoding onto the object merges maps, which is all that is patched.
		if err := json.Unmarshal(body, found); err != nil {
			return nil, err
		}
		a.commit(watch.Modified, resource, found)
	case verb == "delete":
		var options metav1.DeleteOptions
		if _, _, err := scheme.Codecs.UniversalDeserializer().Decode(body, nil, &options); err != nil {
			return nil, err
		}
		if want := options.Preconditions; want != nil && want.UID != nil && *want.UID != found.GetUID() {
			return nil, apierrors.NewConflict(resourceOf(resource).GroupResource(), found.GetName(), errors.New("the UID differs"))
		}
		a.delete(resource, found)
	}
	return found, nil
}

// The methods below need mu.

func (a *api) get(resource, name string) (object, error) {
	found, err := a.store.Get(resourceOf(resource), Namespace, name)
	if err != nil {
		return nil, err
	}
	return found.(object), nil
}

func (a *api) list(resource, selector string) (runtime.Object, error) {
	wanted, err := labels.Parse(selector)
	if err != nil {
		return nil, err
	}
	list, err := a.store.List(resourceOf(resource), corev1.SchemeGroupVersion.WithKind(kinds[resource]), Namespace)
	if err != nil {
		return nil, err
	}
	items, _ := meta.ExtractList(list)
	items = slices.DeleteFunc(items, func(item runtime.Object) bool { return !wanted.Matches(labels.Set(item.(object).GetLabels())) })
	list.(metav1.ListInterface).SetResourceVersion(strconv.Itoa(a.version))
	list.GetObjectKind().SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind(kinds[resource] + "List"))
	return list, meta.SetList(list, items)
}

func (a *api) create(resource string, created object, dryRun bool) error {
	if _, err := a.get(resource, created.GetName()); err == nil {
		return apierrors.NewAlreadyExists(resourceOf(resource).GroupResource(), created.GetName())
	}
	created.SetNamespace(Namespace)
	created.SetUID(types.UID(fmt.Sprint("uid-", a.version)))
	created.SetCreationTimestamp(metav1.Now())
	switch typed := created.(type) {
	case *corev1.Pod:
		if err := Restricted(&typed.ObjectMeta, &typed.Spec); err != nil {
			return apierrors.NewForbidden(resourceOf(pods).GroupResource(), typed.Name, err)
		}
		typed.Status = corev1.PodStatus{Phase: corev1.PodPending}
		if !dryRun {
			a.created(typed)
		}
	case *corev1.PersistentVolumeClaim:
		typed.Status.Phase = corev1.ClaimBound
		if class := typed.Spec.StorageClassName; class != nil && *class != StorageClass {
			typed.Status.Phase = corev1.ClaimPending
		}
	}
	if !dryRun {
		a.commit(watch.Added, resource, created)
	}
	return nil
}

// delete leaves a Pod that a node is running for that node to finish.
func (a *api) delete(resource string, doomed object) {
	pod, isPod := doomed.(*corev1.Pod)
	switch {
	case !isPod || pod.Spec.NodeName == "" || pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed:
		a.commit(watch.Deleted, resource, doomed)
	case pod.DeletionTimestamp == nil:
		pod.DeletionTimestamp = new(metav1.Now())
		a.commit(watch.Modified, resource, pod)
	}
}

func (a *api) commit(change watch.EventType, resource string, changed object) {
	a.version++
	changed.SetResourceVersion(strconv.Itoa(a.version))
	changed.GetObjectKind().SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind(kinds[resource]))
	var err error
	switch change {
	case watch.Added:
		err = a.store.Create(resourceOf(resource), changed, Namespace)
	case watch.Modified:
		err = a.store.Update(resourceOf(resource), changed, Namespace)
	default:
		err = a.store.Delete(resourceOf(resource), Namespace, changed.GetName())
	}
	if err != nil {
		panic(err)
	}
	if resource == pods {
		a.history = append(a.history, event{change, changed.DeepCopyObject()})
	}
	a.announce()
}

func (a *api) announce() {
	close(a.changed)
	a.changed = make(chan struct{})
}

func (a *api) watchPods(w http.ResponseWriter, r *http.Request) {
	wanted, _ := labels.Parse(r.FormValue("labelSelector"))
	seen, _ := strconv.Atoi(r.FormValue("resourceVersion"))
	var pending []event
	a.mu.Lock()
	if r.FormValue("sendInitialEvents") == "true" {
		list, _ := a.list(pods, wanted.String())
		for _, pod := range list.(*corev1.PodList).Items {
			pending = append(pending, event{watch.Added, &pod})
		}
		seen = a.version
		pending = append(pending, event{watch.Bookmark, &corev1.Pod{
			TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"},
			ObjectMeta: metav1.ObjectMeta{ResourceVersion: strconv.Itoa(seen), Annotations: map[string]string{metav1.InitialEventsAnnotationKey: "true"}},
		}})
	}
	for encoder := json.NewEncoder(w); ; a.mu.Lock() {
		if seen < a.expired {
			a.mu.Unlock()
			_ = encoder.Encode(event{watch.Error, statusOf(apierrors.NewResourceExpired("too old resource version"))})
			return
		}
		for _, change := range a.history {
			pod := change.Object.(object)
			if version, _ := strconv.Atoi(pod.GetResourceVersion()); version > seen && wanted.Matches(labels.Set(pod.GetLabels())) {
				pending = append(pending, change)
			}
		}
		seen = a.version
		changed := a.changed
		a.mu.Unlock()
		for _, change := range pending {
			_ = encoder.Encode(change)
		}
		pending = nil
		_ = http.NewResponseController(w).Flush()
		select {
		case <-changed:
		case <-r.Context().Done():
			return
		}
	}
}

// Restricted reports how a Pod falls short of the restricted Pod Security Standard.
func Restricted(metadata *metav1.ObjectMeta, spec *corev1.PodSpec) error {
	evaluator, err := policy.NewEvaluator(policy.DefaultChecks(), nil)
	if err != nil {
		return err
	}
	level := psa.LevelVersion{Level: psa.LevelRestricted, Version: psa.LatestVersion()}
	if result := policy.AggregateCheckResults(evaluator.EvaluatePod(level, metadata, spec)); !result.Allowed {
		return fmt.Errorf("violates PodSecurity: %s", result.ForbiddenDetail())
	}
	return nil
}

// Calls lists each kind of call that clients have made, such as "create pods".
func (a *api) Calls() []string {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Sorted(maps.Keys(a.used))
}

// ForgetCalls empties Calls.
func (a *api) ForgetCalls() {
	a.mu.Lock()
	defer a.mu.Unlock()
	clear(a.used)
}

// Fail answers the next calls of one kind, such as "create pods", with these errors.
func (a *api) Fail(call string, faults ...error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.faults[call] = faults
}

// ExpireWatches ends every watch as a server does that has compacted its history.
func (a *api) ExpireWatches() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.version++
	a.expired = a.version
	a.announce()
}

// Pod returns the named Pod, or nil.
func (a *api) Pod(name string) *corev1.Pod {
	a.mu.Lock()
	defer a.mu.Unlock()
	found, _ := a.get(pods, name)
	pod, _ := found.(*corev1.Pod)
	return pod
}
