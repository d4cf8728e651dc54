/* The rules of event sets, planted counts, and what PAPI says of the process. */
#include "planted.h"

#include <papi.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "expect.h"

static int code(const char *name) {
  int found = 0;
  EXPECT(PAPI_event_name_to_code(name, &found), PAPI_OK);
  return found;
}

static void rules(void) {
  int set = 5, other = PAPI_NULL, state, faults = code("perf::PAGE-FAULTS"), count = 0, codes[4];
  long long values[4], sums[4] = {100, 100};
  EXPECT(PAPI_create_eventset(&set), PAPI_EINVAL);
  EXPECT(PAPI_start(77), PAPI_ENOEVST);
  set = PAPI_NULL;
  EXPECT(PAPI_create_eventset(&set), PAPI_OK);
  EXPECT(set, 0);
  EXPECT(PAPI_start(set), PAPI_ENOCMP);
  EXPECT(PAPI_set_multiplex(set), PAPI_ENOCMP);
  EXPECT(PAPI_assign_eventset_component(set, 3), PAPI_ENOCMP);
  EXPECT(PAPI_assign_eventset_component(set, 0), PAPI_OK);
  EXPECT(PAPI_assign_eventset_component(set, 0), PAPI_EINVAL);
  EXPECT(PAPI_start(set), PAPI_EINVAL);
  EXPECT(PAPI_set_multiplex(set), PAPI_OK);
  EXPECT(PAPI_set_multiplex(set), PAPI_EINVAL);
  EXPECT(PAPI_get_multiplex(set), 1);
  EXPECT(PAPI_add_event(set, PAPI_CA_SNP) < 0, 1);
  EXPECT(PAPI_add_named_event(set, "no such thing"), PAPI_ENOEVNT);
  int three[] = {faults, code("task-clock"), faults};
  EXPECT(PAPI_add_events(set, three, 3), 2);
  EXPECT(PAPI_add_event(set, faults), PAPI_ECNFLCT);
  EXPECT(PAPI_list_events(set, NULL, &count), PAPI_OK);
  EXPECT(count, 2);
  EXPECT(PAPI_list_events(set, codes, &count), PAPI_OK);
  EXPECT(codes[1], three[1]);
  EXPECT(PAPI_stop(set, values), PAPI_ENOTRUN);

  EXPECT(PAPI_start(set), PAPI_OK);
  EXPECT(PAPI_state(set, &state), PAPI_OK);
  EXPECT(state, PAPI_RUNNING | PAPI_MULTIPLEXING);
  EXPECT(PAPI_create_eventset(&other) + PAPI_add_event(other, faults), PAPI_OK);
  EXPECT(PAPI_start(other), PAPI_EISRUN);
  EXPECT(PAPI_remove_event(set, faults), PAPI_EISRUN);
  EXPECT(PAPI_cleanup_eventset(set), PAPI_EISRUN);
  EXPECT(PAPI_write(set, values), PAPI_ENOSUPP);
  EXPECT(PAPI_read(set, NULL), PAPI_EINVAL);
  fault();
  EXPECT(PAPI_accum(set, sums), PAPI_OK);
  EXPECT(sums[0] >= PAGES + 100, 1);
  EXPECT(PAPI_stop(set, sums), PAPI_OK);
  EXPECT(sums[0] < 50, 1);
  fault();
  EXPECT(PAPI_read(set, values), PAPI_OK);
  EXPECT(values[1], sums[1]);
  EXPECT(PAPI_destroy_eventset(&set), PAPI_EINVAL);
  EXPECT(PAPI_cleanup_eventset(set) + PAPI_destroy_eventset(&set), PAPI_OK);
  EXPECT(set, PAPI_NULL);
}

static void names(void) {
  char name[PAPI_MAX_STR_LEN];
  PAPI_event_info_t info;
  EXPECT(code("PAPI_tot_cyc"), PAPI_TOT_CYC);
  EXPECT(PAPI_event_code_to_name(PAPI_REF_CYC, name), PAPI_OK);
  EXPECT(strcmp(name, "PAPI_REF_CYC"), 0);
  EXPECT(PAPI_get_event_info(PAPI_CA_SNP, &info), PAPI_OK);
  EXPECT(info.count, 0);
  EXPECT(PAPI_get_event_info(code("perf::task-clock"), &info), PAPI_OK);
  EXPECT(strcmp(info.units, "ns") || strcmp(info.derived, "NOT_DERIVED") || info.count != 1, 0);
  EXPECT(strcmp(info.name[0], "perf::TASK-CLOCK"), 0);
  int event = PAPI_PRESET_MASK, count = 1;
  EXPECT(PAPI_enum_event(&event, PAPI_ENUM_FIRST), PAPI_OK);
  while (PAPI_enum_event(&event, PAPI_ENUM_EVENTS) == PAPI_OK) count++;
  EXPECT(count, 108);
  event = PAPI_NATIVE_MASK, count = 1;
  EXPECT(PAPI_enum_event(&event, PAPI_ENUM_FIRST), PAPI_OK);
  for (; PAPI_enum_event(&event, PAPI_ENUM_EVENTS) == PAPI_OK; count++)
    EXPECT(PAPI_query_event(event), PAPI_OK);
  const PAPI_component_info_t *component = PAPI_get_component_info(0);
  EXPECT(component->num_native_events, count);
  EXPECT(strcmp(component->short_name, "perf") || component->disabled, 0);
  EXPECT(component->inherit && component->attach && !component->attach_must_ptrace, 1);
  EXPECT(PAPI_strerror(PAPI_EISRUN) != NULL && PAPI_strerror(1) == NULL, 1);
}

int initialised = 1, zeroed;

static void process(void) {
  const PAPI_address_map_t *map = &PAPI_get_executable_info()->address_info;
#define WITHIN(thing, part) (map->part##_start <= (void *)&thing && (void *)&thing < map->part##_end)
  EXPECT(WITHIN(process, text) && WITHIN(initialised, data) && WITHIN(zeroed, bss), 1);
  EXPECT(strcmp(map->name, "papi_sets"), 0);
  EXPECT(PAPI_get_shared_lib_info()->count >= 2, 1);
  const PAPI_hw_info_t *machine = PAPI_get_hardware_info();
  EXPECT(machine->totalcpus, sysconf(_SC_NPROCESSORS_ONLN));
  EXPECT(machine->clock_mhz, PAPI_get_opt(PAPI_CLOCKRATE, NULL));
  if (machine->mem_hierarchy.levels > 0 && sysconf(_SC_LEVEL1_DCACHE_LINESIZE) > 0)
    EXPECT(machine->mem_hierarchy.level[0].cache[0].line_size, sysconf(_SC_LEVEL1_DCACHE_LINESIZE));
  PAPI_dmem_info_t memory;
  EXPECT(PAPI_get_dmem_info(&memory), PAPI_OK);
  EXPECT(memory.resident > PAGES * 4 && memory.pagesize == sysconf(_SC_PAGESIZE), 1);

  long long real = PAPI_get_real_usec(), own = PAPI_get_virt_usec(), cycles = PAPI_get_virt_cyc();
  usleep(50000);
  long spent = burn() / 1000;
  own = PAPI_get_virt_usec() - own;
  EXPECT(own >= spent && own < spent + 10000 && PAPI_get_real_usec() - real >= spent + 50000, 1);
  EXPECT((PAPI_get_virt_cyc() - cycles) / spent >= machine->cpu_max_mhz * 0.99, 1);
}

static long shared;

/* Each thread counts its own. */
static void *planted(void *label) {
  const char *events[] = {"perf::PAGE-FAULTS", "perf::CONTEXT-SWITCHES", "perf::TASK-CLOCK"};
  long (*plants[])(void) = {fault, doze, burn};
  int set = PAPI_NULL;
  void *kept;
  EXPECT(PAPI_set_thr_specific(PAPI_USR1_TLS, label) + PAPI_create_eventset(&set), PAPI_OK);
  for (int at = 0; at < 3; at++) EXPECT(PAPI_add_named_event(set, events[at]), PAPI_OK);
  for (int at = 0; at < 3; at++) {
    long long values[3];
    EXPECT(PAPI_start(set), PAPI_OK);
    long truth = plants[at]();
    EXPECT(PAPI_stop(set, values), PAPI_OK);
    printf("%s:%s %f\n", (char *)label, events[at], (double)values[at] / truth);
  }
  for (int round = 0; round < 20000; round++) {
    PAPI_lock(PAPI_USR1_LOCK);
    shared++;
    PAPI_unlock(PAPI_USR1_LOCK);
  }
  EXPECT(PAPI_get_thr_specific(PAPI_USR1_TLS, &kept) == PAPI_OK && kept == label, 1);
  EXPECT(PAPI_thread_id() == (unsigned long)pthread_self(), 1);
  return NULL;
}

int main(void) {
  int set = PAPI_NULL, count;
  EXPECT(PAPI_create_eventset(&set), PAPI_ENOINIT);
  EXPECT(PAPI_get_hardware_info() == NULL, 1);
  EXPECT(PAPI_library_init(0x04000000), PAPI_EINVAL);
  EXPECT(PAPI_library_init(PAPI_VER_CURRENT), PAPI_VER_CURRENT);
  EXPECT(PAPI_thread_init((unsigned long (*)(void))pthread_self), PAPI_OK);
  EXPECT(PAPI_is_initialized(), PAPI_LOW_LEVEL_INITED | PAPI_THREAD_LEVEL_INITED);
  rules();
  names();
  process();
  pthread_t thread;
  pthread_create(&thread, NULL, planted, "second");
  planted("first");
  pthread_join(thread, NULL);
  EXPECT(shared, 40000);
  EXPECT(PAPI_list_threads(NULL, &count) + count, 2);
  PAPI_shutdown();
  EXPECT(PAPI_is_initialized(), PAPI_NOT_INITED);
  return failures;
}
