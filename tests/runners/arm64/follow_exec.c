// The emulator does not follow `exec`. This library, loaded into the emulated process, starts arm64 children through
// `emulate`, which is beside this file and is named by $ARM64_EMULATE.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <elf.h>
#include <fcntl.h>
#include <limits.h>
#include <spawn.h>
#include <stdlib.h>
#include <unistd.h>

enum { MOST_ARGUMENTS = 1024 };

struct command {
    const char *file;
    char *const *argv;
    char *words[MOST_ARGUMENTS];
    char path[PATH_MAX];
};

static char *emulate;

// The host's own programs could not load this library.
__attribute__((constructor)) static void start(void) {
    emulate = getenv("ARM64_EMULATE");
    unsetenv("LD_PRELOAD");
}

static void wrap(struct command *command, const char *file, char *const argv[]) {
    command->file = file;
    command->argv = argv;
    Elf64_Ehdr header = {0};
    int descriptor = realpath(file, command->path) ? open(command->path, O_RDONLY) : -1;
    int is_arm = read(descriptor, &header, sizeof header) == sizeof header && header.e_machine == EM_AARCH64;
    close(descriptor);
    if (!is_arm) return;
    char **word = command->words;
    *word++ = emulate, *word++ = "-0", *word++ = argv[0], *word++ = command->path;
    while (*++argv) {
        if (word == command->words + MOST_ARGUMENTS - 1) abort();
        *word++ = *argv;
    }
    *word = NULL;
    command->file = emulate;
    command->argv = command->words;
}

#define NEXT(name) ((typeof(&name))dlsym(RTLD_NEXT, #name))

int execve(const char *file, char *const argv[], char *const environment[]) {
    struct command command;
    wrap(&command, file, argv);
    return NEXT(execve)(command.file, command.argv, environment);
}

int execvp(const char *file, char *const argv[]) {
    struct command command;
    wrap(&command, file, argv);
    return NEXT(execvp)(command.file, command.argv);
}

int posix_spawnp(pid_t *child, const char *file, const posix_spawn_file_actions_t *actions,
                 const posix_spawnattr_t *attributes, char *const argv[], char *const environment[]) {
    struct command command;
    wrap(&command, file, argv);
    return NEXT(posix_spawnp)(child, command.file, actions, attributes, command.argv, environment);
}
