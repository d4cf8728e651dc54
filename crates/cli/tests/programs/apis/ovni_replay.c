/* Emits the events of a script through ovni's API, one thread after another. Its lines are
 *   thread TID | require MODEL VERSION | attribute KEY JSON | event CLOCK MCV HEX | jumbo CLOCK MCV HEX
 * with "x" for no payload. */
#include <ovni.h>
#include <pthread.h>

static FILE *script;
static char word[16], first[256], second[4096];

static void emit(int is_jumbo) {
    struct ovni_ev event = {0};
    unsigned long clock;
    uint8_t bytes[2048];
    int size = 0;
    if (fscanf(script, "%lu %255s %4095s", &clock, first, second) != 3) exit(9);
    while (sscanf(second + 2 * size, "%2hhx", &bytes[size]) == 1) size++;
    ovni_ev_set_clock(&event, clock);
    ovni_ev_set_mcv(&event, first);
    if (is_jumbo) return ovni_ev_jumbo_emit(&event, bytes, size);
    if (size > 0) ovni_payload_add(&event, bytes, size);
    ovni_ev_emit(&event);
}

/* Returns non-null if another thread follows. */
static void *replay_thread(void *unused) {
    int tid, words;
    if (fscanf(script, "%d", &tid) != 1) exit(9);
    ovni_thread_init(tid);
    while ((words = fscanf(script, "%15s", word)) == 1 && strcmp(word, "thread") != 0) {
        if (word[0] == 'e' || word[0] == 'j') emit(word[0] == 'j');
        else if (fscanf(script, "%255s %4095s", first, second) != 2) exit(9);
        else if (word[0] == 'r') ovni_thread_require(first, second);
        else ovni_attr_set_json(first, second);
    }
    ovni_flush();
    ovni_thread_free();
    return words == 1 ? script : unused;
}

int main(int argc, char **argv) {
    pthread_t thread;
    script = fopen(argv[argc - 1], "r");
    if (!script || fscanf(script, "%15s", word) != 1) return 9;
    ovni_proc_init(1, "node.0", 100);
    for (void *more = script; more; pthread_join(thread, &more)) {
        pthread_create(&thread, NULL, replay_thread, NULL);
    }
    ovni_proc_fini();
}
