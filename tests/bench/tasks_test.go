package bench

import (
	"fmt"
	"strings"
	"testing"

	"github.com/caddy-computers/caddy-computers/tests/harness"
)

// step is one thing that a person would do. Its target is patterns, parted by " > ", that match a reply in turn.
type step struct{ verb, target, text string }

func click(target string) step        { return step{"click", target, ""} }
func fill(target, text string) step   { return step{"fill", target, text} }
func enter(target, text string) step  { return step{"enter", target, text} }
func choose(target, text string) step { return step{"choose", target, text} }

func hover(target string) step { return step{"hover", target, ""} }

// turn is all that can be done from one look at the page. newPage says that the turn before has left another page.
type turn struct {
	newPage bool
	steps   []step
}

func onNewPage(steps ...step) turn  { return turn{true, steps} }
func onSamePage(steps ...step) turn { return turn{false, steps} }

type task struct {
	name, url string
	turns     []turn
	// confirmation is what the page says in the end, and stored what the application then holds.
	confirmation string
	stored       func() string
	want         string
}

func tasksOn(apps *harness.WebApps) []task {
	query := func(sql string) func() string { return func() string { return apps.Query(sql) } }
	file := func(path string) func() string { return func() string { return apps.File(path) } }
	return []task{{
		"WordPress: sign in, publish a post", apps.WordPress + "/wp-admin/", []turn{
			onNewPage(fill(`textbox "Username`, "admin"), enter(`textbox "Password"`, harness.AdminPassword)),
			onNewPage(click(`(link|menuitem) "\W*New"`)),
			onNewPage(fill(`textbox "Add title"`, "Spring fair"), click(`button "Add default block"`)),
			onSamePage(fill(`document "Empty block`, "On Saturday."), click(`button "Publish"`)),
			onSamePage(click(`region "Editor publish" > button "Publish"`)),
		}, "is now live",
		query(`SELECT post_status, post_content LIKE '%<p>On Saturday.</p>%' FROM wordpress.wp_posts WHERE post_title = 'Spring fair' AND post_type = 'post'`), "publish|1",
	}, {
		"WordPress: Quick Edit a post", apps.WordPress + "/wp-admin/edit.php", []turn{
			onNewPage(hover(`link "“Report 7” \(Edit\)"`), click(`button "Quick edit “Report 7”`)),
			onSamePage(fill(`textbox "Title"`, "Seventh week"), choose(`combobox "Status"`, "Pending Review"), click(`button "Update"`)),
		}, "“Seventh week”",
		query(`SELECT post_title, post_status FROM wordpress.wp_posts WHERE post_content LIKE '%week 7.' AND post_type = 'post'`), "Seventh week|pending",
	}, {
		"DokuWiki: sign in, edit a page", apps.DokuWiki + "/doku.php", []turn{
			onNewPage(click(`link "Log In"`)),
			onNewPage(fill(`textbox "Username"`, "admin"), enter(`textbox "Password"`, harness.AdminPassword)),
			onNewPage(click(`link "Edit this page`)),
			onNewPage(fill(`main > textbox`, "====== Workshop ======\n\nClosed in August."), fill(`textbox "Edit summary`, "Holidays"), click(`button "Save"`)),
		}, "paragraph.*Closed in August", file("var/lib/dokuwiki/data/pages/start.txt"), "Closed in August.",
	}, {
		"DokuWiki: change two settings", apps.DokuWiki + "/doku.php", []turn{
			onNewPage(click(`link "Admin"`)),
			onNewPage(click(`link "Configuration Settings"`)),
			onNewPage(fill(`textbox "Wiki title`, "Workshop wiki"), enter(`textbox "Tagline`, "Tools and parts")),
		}, "Settings updated successfully", file("etc/dokuwiki/local.php"), "$conf['title'] = 'Workshop wiki';\n$conf['tagline'] = 'Tools and parts';",
	}, {
		"Adminer: sign in, change a row", apps.Adminer + "/", []turn{
			onNewPage(fill(`Username > textbox`, "admin"), fill(`row.*Password > textbox`, harness.AdminPassword), enter(`row.*Database > textbox`, "shop")),
			onNewPage(click(`link "select"`)),
			// We list a row's link after its text, and Playwright before.
			onNewPage(click(`\| Part number 17 \||cell "Part number 16" > link "edit"`)),
			onNewPage(fill(`rowheader "stock"|: stock > spinbutton`, "5"), click(`button "Save"`)),
		}, "Item has been updated", query(`SELECT id, stock FROM shop.parts WHERE stock <> id * 3`), "17|5",
	}}
}

// BenchmarkTasks counts the calls, characters and time of whole tasks. Each product has applications of its own.
func BenchmarkTasks(b *testing.B) {
	products := []struct {
		name  string
		start func(testing.TB, *harness.WebApps) func() *driver
	}{{"ours", driveOurs}, {"playwright-mcp", drivePlaywright(oneByOne)}, {"with run_code_unsafe", drivePlaywright(asCode)}}
	var columns, rows []string
	costs := make([][]cost, len(products))
	for i, product := range products {
		columns = append(columns, product.name)
		ran := b.Run(product.name, func(b *testing.B) {
			apps := harness.StartWebApps(b)
			begin := product.start(b, apps)
			var total cost
			rows, costs[i] = nil, nil
			for _, task := range tasksOn(apps) {
				spent := begin().perform(task)
				if stored := task.stored(); !strings.Contains(stored, task.want) {
					b.Fatalf("%s was not done: the application holds %q, not %q", task.name, stored, task.want)
				}
				rows, costs[i] = append(rows, task.name), append(costs[i], spent)
				total.add(spent)
			}
			rows, costs[i] = append(rows, "all five"), append(costs[i], total)
		})
		if !ran {
			return
		}
	}
	t := newTable("Whole tasks: calls, characters (ours as a share), time", columns...)
	defer t.out.Flush()
	for row, name := range rows {
		cells := make([]string, len(products))
		for i, spent := range costs {
			if len(spent) == 0 {
				continue
			}
			cells[i] = fmt.Sprintf("%d, %d", spent[row].calls, spent[row].characters)
			if ours := costs[0]; i > 0 && len(ours) > 0 {
				cells[i] += fmt.Sprintf(" (%.2f, %.2f)", float64(ours[row].calls)/float64(spent[row].calls), float64(ours[row].characters)/float64(spent[row].characters))
			}
			cells[i] += fmt.Sprintf(", %.1f s", spent[row].time.Seconds())
		}
		t.note(name, "0.5", cells...)
	}
}
