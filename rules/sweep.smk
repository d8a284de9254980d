rule sweep_chart:
    localrule: True
    input:
        segmenters=lambda w: plan.sweep_folders(w.domain),
    output:
        table=f"{RESULTS}/sweeps/{{domain}}.csv",
        out=f"{RESULTS}/sweeps/{{domain}}.png",
    params:
        **call("report.sweep:draw_sweep", cells=list(study.sweep_cells.values())),
    log:
        f"{LOGS}/sweep_chart/{{domain}}.log",
    threads: cpus("sweep_chart")
    resources:
        **request("sweep_chart"),
    conda:
        "../envs/surgsynth.yaml"
    script:
        "job.py"


rule sweep:
    input:
        expand(f"{RESULTS}/sweeps/{{domain}}.png", domain=plan.labelled_domains),
