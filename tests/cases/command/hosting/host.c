// host LIBRARY FRAMEWORK PROGRAM [ARGUMENTS]: runs a program through CoreCLR's hosting functions.
// With CALL_FUNCTIONS set, it first calls into the class Exports.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <glob.h>
#include <libgen.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void *library, *host;
static unsigned domain;

static int create(const char *assembly, const char *type, const char *method, void *function) {
    int (*create)(void *, unsigned, const char *, const char *, const char *, void *) = dlsym(library, "coreclr_create_delegate");
    return create(host, domain, assembly, type, method, function);
}

static void *call_functions(void *unused) {
    double (*add)(int, double);
    char *(*greet)(const char *);
    if (create("app", "Exports", "Add", &add) || create("app, Version=0.0.0.0", "Exports", "Greet", &greet)) exit(99);
    printf("%g, %s\n", add(2, 0.5), greet("host"));
    printf("no assembly: %x\n", create("absent", "Exports", "Add", &add));
    printf("no type: %x\n", create("app", "Absent", "Add", &add));
    printf("no method: %x\n", create("app", "Exports", "Absent", &add));
    printf("overloaded: %x\n", create("app", "Exports", "Either", &add));
    fflush(stdout);
    return unused;
}

int main(int count, const char **words) {
    if (count < 4 || !(library = dlopen(words[1], RTLD_NOW))) return 98;
    int (*initialize)(const char *, const char *, int, const char **, const char **, void **, unsigned *) =
        dlsym(library, "coreclr_initialize");
    int (*execute)(void *, unsigned, int, const char **, const char *, unsigned *) = dlsym(library, "coreclr_execute_assembly");
    int (*shut_down)(void *, unsigned, int *) = dlsym(library, "coreclr_shutdown_2");

    char *pattern, *trusted, *program = realpath(words[3], NULL);
    size_t length;
    glob_t files;
    if (!program || asprintf(&pattern, "%s/*.dll", words[2]) < 0 || glob(pattern, 0, NULL, &files)) return 97;
    FILE *list = open_memstream(&trusted, &length);
    for (size_t i = 0; i < files.gl_pathc; i++) fprintf(list, "%s:", files.gl_pathv[i]);
    fclose(list);
    const char *keys[] = {"TRUSTED_PLATFORM_ASSEMBLIES", "NATIVE_DLL_SEARCH_DIRECTORIES", "APP_PATHS", "Greeting"};
    const char *values[] = {trusted, words[2], dirname(strdup(program)), "hello"};
    if (initialize(words[0], "host", 4, keys, values, &host, &domain)) return 96;

    pthread_t thread;
    if (getenv("CALL_FUNCTIONS") && !pthread_create(&thread, NULL, call_functions, NULL)) pthread_join(thread, NULL);
    unsigned code;
    int latched;
    if (execute(host, domain, count - 4, words + 4, program, &code) || shut_down(host, domain, &latched)) return 95;
    return latched;
}
